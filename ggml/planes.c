#include "planes.h"

#include "base/error.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { RUN_BYTES = 4 << 20 };

planes planes_of(const struct ggml_tensor *root) {
    const quant_format *format = ggml_is_quantized(root->type) ? quant_find(ggml_type_name(root->type)) : NULL;
    if (!format || format->block_bytes != ggml_type_size(root->type))
        return (planes){0};
    return (planes){format, CEIL_DIV((uint64_t)ggml_nbytes(root), format->block_bytes) * format->block_values};
}

// Adjacent blocks on their way, in both layouts.
typedef struct run {
    uint64_t first;
    size_t count;
    uint8_t *blocks, *planes[QUANT_MAX_PLANES];
    size_t skipped, bytes; // what the caller wants of `blocks`
} run;

// The first run of a range. It starts and ends on a word of every plane, or at the tensor's end.
static bool open_run(const planes_access *a, uint64_t offset, size_t size, run *r, gnl_error *error) {
    const quant_format *format = a->layout.format;
    uint64_t four_bytes = 4 * (uint64_t)format->block_bytes, start = offset - offset % four_bytes;
    uint64_t end = MIN(ROUND_UP(offset + size, four_bytes), start + ROUND_UP(RUN_BYTES, four_bytes));
    end = MIN(end, quant_file_bytes(format, a->layout.values));
    *r = (run){.first = start / format->block_bytes,
               .count = (size_t)(end - start) / format->block_bytes,
               .skipped = (size_t)(offset - start),
               .bytes = (size_t)MIN(size, end - offset)};
    uint64_t values = (uint64_t)r->count * format->block_values, block_bytes = ROUND_UP(end - start, 16);
    r->blocks = calloc(1, (size_t)(block_bytes + quant_gpu_bytes(format, values)));
    if (!r->blocks)
        return FAIL_MEMORY(error);
    for (unsigned p = 0; p < QUANT_MAX_PLANES; p++)
        r->planes[p] = r->blocks + block_bytes + quant_plane_offset(format, values, p);
    return true;
}

static gpu_range plane_range(const planes_access *a, const run *r, unsigned plane) {
    uint64_t each = a->layout.format->plane_bytes[plane];
    uint64_t start = a->memory.offset + quant_plane_offset(a->layout.format, a->layout.values, plane);
    return (gpu_range){a->memory.buffer, start + r->first * each, ROUND_UP(r->count * each, 4)};
}

static bool fetch_run(const planes_access *a, const run *r, gnl_error *error) {
    for (unsigned p = 0; p < QUANT_MAX_PLANES; p++)
        if (!transfer_read(a->transfer, plane_range(a, r, p), r->planes[p], error))
            return false;
    return unpack_blocks(a->unpacker, a->layout.format, r->planes, r->count, r->blocks, error);
}

static bool store_run(const planes_access *a, const run *r, const uint8_t *data, gnl_error *error) {
    const quant_format *format = a->layout.format;
    if (r->bytes < r->count * format->block_bytes) {
        if (!fetch_run(a, r, error))
            return false;
        memcpy(r->blocks + r->skipped, data, r->bytes);
        data = r->blocks;
    }
    quant_repack(format, data, r->count * format->block_values, r->planes);
    for (unsigned p = 0; p < QUANT_MAX_PLANES; p++)
        if (!transfer_write(a->transfer, plane_range(a, r, p), r->planes[p], error))
            return false;
    return true;
}

// Any write may be a tensor's first.
static bool store_codebook(const planes_access *a, gnl_error *error) {
    gpu_range range = {a->memory.buffer, a->memory.offset, quant_plane_offset(a->layout.format, 0, 0)};
    if (range.bytes == 0)
        return true;
    uint8_t *bytes = malloc((size_t)range.bytes);
    if (!bytes)
        return FAIL_MEMORY(error);
    quant_write_codebook(a->layout.format, bytes);
    bool fine = transfer_write(a->transfer, range, bytes, error);
    free(bytes);
    return fine;
}

bool planes_write(const planes_access *a, uint64_t offset, const uint8_t *data, size_t size, gnl_error *error) {
    if (!a->layout.format)
        return transfer_write(a->transfer, (gpu_range){a->memory.buffer, a->memory.offset + offset, size}, data, error);
    bool fine = store_codebook(a, error);
    for (size_t done = 0; fine && done < size;) {
        run r;
        fine = open_run(a, offset + done, size - done, &r, error) && store_run(a, &r, data + done, error);
        done += r.bytes;
        free(r.blocks);
    }
    return fine;
}

bool planes_fill(const planes_access *a, uint64_t offset, uint8_t value, uint64_t size, gnl_error *error) {
    size_t most = (size_t)MIN(size + 1, RUN_BYTES);
    uint8_t *bytes = malloc(most);
    if (!bytes)
        return FAIL_MEMORY(error);
    memset(bytes, value, most);
    bool fine = true;
    for (uint64_t done = 0; fine && done < size; done += most)
        fine = planes_write(a, offset + done, bytes, (size_t)MIN(size - done, most), error);
    free(bytes);
    return fine;
}

bool planes_read(const planes_access *a, uint64_t offset, uint8_t *data, size_t size, gnl_error *error) {
    if (!a->layout.format)
        return transfer_read(a->transfer, (gpu_range){a->memory.buffer, a->memory.offset + offset, size}, data, error);
    bool fine = true;
    for (size_t done = 0; fine && done < size;) {
        run r;
        fine = open_run(a, offset + done, size - done, &r, error) && fetch_run(a, &r, error);
        if (fine)
            memcpy(data + done, r.blocks + r.skipped, r.bytes);
        done += r.bytes;
        free(r.blocks);
    }
    return fine;
}
