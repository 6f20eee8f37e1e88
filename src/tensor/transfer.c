// Moving values between the program and its lasting tensors.
#include "base/numbers.h"
#include "gpu/native/foreign.h"
#include "native/wait.h"
#include "tensor/program.h"

#include <inttypes.h>
#include <stdlib.h>

// A transfer passes through staging memory, so it goes in pieces.
enum { PIECE_BYTES = 16 << 20, PIECE_VALUES = PIECE_BYTES / 4 };

static bool is_reachable(const gnl_graph *graph, const gnl_tensor *tensor, gnl_error *error) {
    if (!program_is_sound(graph, error))
        return false;
    if (!tensor || tensor->graph != graph)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the tensor is %s",
                    tensor ? "of another graph; pass that graph, or use gnl_import"
                           : "NULL; if it was made from another graph's tensor, use gnl_import on that");
    if (!tensor->root->external)
        return FAIL(error, GNL_ERROR_ARGUMENT, "%s exists only during a run; pass it through gnl_output",
                    TENSOR_TEXT(tensor));
    return tensor_is_even(tensor, 0) ||
           FAIL(error, GNL_ERROR_ARGUMENT,
                "the view %s has gaps or is out of order; read it through gnl_output, or write it with gnl_copy",
                TENSOR_TEXT(tensor));
}

static bool can_move(const gnl_graph *graph, const gnl_tensor *tensor, const void *data, size_t bytes, bool writing,
                     gnl_error *error) {
    if (!is_reachable(graph, tensor, error))
        return false;
    if (!data || bytes != gnl_tensor_bytes(tensor))
        return FAIL(error, GNL_ERROR_ARGUMENT, "%s takes %" PRIu64 " bytes, but got %zu", TENSOR_TEXT(tensor),
                    gnl_tensor_bytes(tensor), data ? bytes : 0);
    gpu_buffer *buffer = tensor->root->memory.buffer;
    return gpu_buffer_allows_copy(buffer, writing, error) &&
           gpu_buffer_is_ready(program_of(tensor->graph)->device, buffer, error);
}

static gpu_range bytes_of(const gnl_tensor *tensor) {
    gpu_range memory = tensor->root->memory;
    return (gpu_range){memory.buffer, memory.offset + tensor_offset_bytes(tensor), gnl_tensor_bytes(tensor)};
}

static bool read_range(program *p, gpu_range from, uint8_t *data, gnl_error *error) {
    uint64_t end = from.offset + from.bytes;
    for (uint64_t at = from.offset / 4 * 4; at < end; at += PIECE_BYTES) {
        gpu_range piece = {from.buffer, at, MIN(ROUND_UP(end, 4) - at, PIECE_BYTES)};
        if (p->readback_bytes < piece.bytes) {
            gpu_readback_free(p->device, p->readback);
            p->readback = gpu_readback_create(p->device, piece.bytes, error);
            p->readback_bytes = p->readback ? piece.bytes : 0;
        }
        if (!p->readback || !gpu_submit(p->device, &(gpu_work){.readback = p->readback, .result = piece}, error) ||
            !wait_until_idle(p->device, error))
            return false;
        const uint8_t *arrived = gpu_readback_data(p->device, p->readback);
        if (!arrived)
            return gpu_poll(p->device, error) && FAIL(error, GNL_ERROR_DEVICE, "the GPU sent no results; start again");
        uint64_t first = MAX(at, from.offset);
        memcpy(data + (first - from.offset), arrived + (first - at), (size_t)(MIN(at + piece.bytes, end) - first));
    }
    return true;
}

// Only a submit frees staging memory.
static bool stage(program *p, gpu_range to, const void *data, gnl_error *error) {
    if (!gpu_write(p->device, to, data, error))
        return false;
    p->staged_bytes += to.bytes;
    if (p->staged_bytes < PIECE_BYTES)
        return true;
    p->staged_bytes = 0;
    return gpu_submit(p->device, &(gpu_work){0}, error) && wait_for_room(p->device, error);
}

// A queue writes whole words, so a 16-bit value at either end goes through a graph of its own.
static bool write_half(program *p, const gnl_tensor *tensor, uint32_t index, const uint8_t *value, gnl_error *error) {
    gnl_graph *graph = gnl_graph_create(p->device, &(gnl_graph_desc){.share_shaders = true}, error);
    if (!graph)
        return false;
    gnl_tensor *pair = gnl_input(graph, (gnl_type)tensor->type, SHAPE(2));
    gnl_copy(gnl_view(gnl_import(graph, tensor), index, SHAPE(1), (uint64_t[4]){1}), gnl_slice(pair, 0, 0, 1));
    const uint8_t word[4] = {value[0], value[1]};
    bool written = gnl_graph_write(graph, pair, word, sizeof word, error) && gnl_graph_run(graph, error);
    gnl_graph_free(graph);
    return written;
}

static bool write_elements(program *p, const gnl_tensor *tensor, const uint8_t *data, gnl_error *error) {
    gpu_range to = bytes_of(tensor);
    uint64_t end = to.offset + to.bytes, words_end = end / 4 * 4;
    for (uint64_t at = ROUND_UP(to.offset, 4); at < words_end; at += PIECE_BYTES) {
        gpu_range piece = {to.buffer, at, MIN(words_end - at, PIECE_BYTES)};
        if (!stage(p, piece, data + (at - to.offset), error))
            return false;
    }
    if (to.offset % 4 && !write_half(p, tensor, 0, data, error))
        return false;
    if (end == words_end)
        return true;
    const uint8_t *last = data + to.bytes - 2;
    if (tensor != tensor->root)
        return write_half(p, tensor, tensor_elements(tensor) - 1, last, error);
    // Only padding follows.
    return gpu_write(p->device, (gpu_range){to.buffer, words_end, 4}, (uint8_t[4]){last[0], last[1]}, error);
}

static bool write_weights(program *p, const gnl_tensor *tensor, const uint8_t *blocks, gnl_error *error) {
    const quant_format *format = tensor->format;
    uint64_t total = tensor_elements(tensor);
    uint8_t *staged = calloc(1, (size_t)quant_gpu_bytes(format, MIN(total, PIECE_VALUES)));
    if (!staged)
        return FAIL_MEMORY(error);
    quant_write_codebook(format, staged);
    gpu_buffer *buffer = tensor->memory.buffer;
    bool written = gpu_write(p->device, (gpu_range){buffer, 0, quant_plane_offset(format, 0, 0)}, staged, error);
    for (uint64_t done = 0; written && done < total; done += PIECE_VALUES) {
        uint64_t values = MIN(total - done, PIECE_VALUES);
        uint8_t *planes[QUANT_MAX_PLANES];
        for (unsigned i = 0; i < QUANT_MAX_PLANES; i++)
            planes[i] = staged + quant_plane_offset(format, values, i);
        quant_repack(format, blocks + quant_file_bytes(format, done), (size_t)values, planes);
        for (unsigned i = 0; written && i < QUANT_MAX_PLANES; i++) {
            uint64_t start =
                quant_plane_offset(format, total, i) + done / format->block_values * format->plane_bytes[i];
            gpu_range to = {buffer, start, ROUND_UP(values / format->block_values * format->plane_bytes[i], 4)};
            written = stage(p, to, planes[i], error);
        }
    }
    free(staged);
    return written;
}

bool gnl_graph_write(gnl_graph *graph, gnl_tensor *tensor, const void *data, size_t bytes, gnl_error *error) {
    if (!can_move(graph, tensor, data, bytes, true, error))
        return false;
    program_held(tensor)->blank = false;
    return (tensor->format ? write_weights : write_elements)(program_of(graph), tensor, data, error);
}

static bool is_plain(const gnl_tensor *tensor, gnl_error *error) {
    return !tensor->format ||
           FAIL(error, GNL_ERROR_ARGUMENT, "%s has a layout of gunnel's own; pass it through gnl_cast and gnl_output",
                TENSOR_TEXT(tensor));
}

bool gnl_graph_read(gnl_graph *graph, const gnl_tensor *tensor, void *data, size_t bytes, gnl_error *error) {
    if (!can_move(graph, tensor, data, bytes, false, error) || !is_plain(tensor, error))
        return false;
    if (program_held(tensor)->blank)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the output %s has no values yet; call gnl_graph_run first",
                    TENSOR_TEXT(tensor));
    return read_range(program_of(graph), bytes_of(tensor), data, error);
}

bool gnl_graph_unwrap(gnl_graph *graph, const gnl_tensor *tensor, gnl_wgpu_buffer *memory, gnl_error *error) {
    if (!is_reachable(graph, tensor, error) || !is_plain(tensor, error) ||
        !gpu_device_is_shared(program_of(graph)->device, error))
        return false;
    if (!memory)
        return FAIL(error, GNL_ERROR_ARGUMENT, "unwrap needs somewhere to put its answer");
    *memory = (gnl_wgpu_buffer){gpu_buffer_handle(tensor->root->memory.buffer), bytes_of(tensor).offset};
    return true;
}
