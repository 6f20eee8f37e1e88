// Tensors whose memory outlives a run.
#include "base/array.h"
#include "base/numbers.h"
#include "gpu/native/foreign.h"
#include "ops/op.h"
#include "ops/strided/views.h"
#include "tensor/program.h"

#include <stdlib.h>

// A graph knows each WebGPU buffer under one name, as overlaps are found by comparing those.
static held_buffer *find_held(const program *p, const struct WGPUBufferImpl *handle) {
    for (size_t i = 0; i < p->held_count; i++)
        if (gpu_buffer_handle(p->held[i]->buffer) == handle)
            return p->held[i];
    return NULL;
}

held_buffer *program_held(const gnl_tensor *tensor) {
    return find_held(program_of(tensor->graph), gpu_buffer_handle(tensor->root->memory.buffer));
}

static bool hold(program *p, held_buffer *held) {
    if (!held || !ARRAY_RESERVE(p->held, p->held_capacity, p->held_count + 1))
        return FAIL_MEMORY(&p->graph.error);
    held->holders++;
    p->held[p->held_count++] = held;
    return true;
}

// Returns the buffer, or frees it on failure.
static gpu_buffer *hold_new(program *p, gpu_buffer *buffer) {
    if (!buffer)
        return NULL;
    held_buffer *held = calloc(1, sizeof *held);
    if (hold(p, held))
        return held->buffer = buffer;
    free(held);
    gpu_buffer_free(p->device, buffer);
    return NULL;
}

void program_release_buffers(program *p) {
    for (size_t i = 0; i < p->held_count; i++) {
        if (--p->held[i]->holders > 0)
            continue;
        gpu_buffer_free(p->device, p->held[i]->buffer);
        free(p->held[i]);
    }
    free((void *)p->held);
}

static gnl_tensor *make_lasting(gnl_tensor *root) {
    if (!root)
        return NULL;
    program *p = program_of(root->graph);
    uint64_t bytes = ROUND_UP(tensor_span_bytes(root), 16);
    root->memory = (gpu_range){hold_new(p, gpu_buffer_create(p->device, bytes, &p->graph.error)), 0, bytes};
    root->external = true;
    if (root->memory.buffer)
        return root;
    program_advise(&p->graph.error);
    return NULL;
}

static bool takes_type(gnl_graph *graph, gnl_type type) {
    return program_is_sound(graph, NULL) &&
           op_require(graph, (unsigned)type < GNL_QUANTIZED,
                      "the type must be F32, F16, BF16 or I32; gnl_weights makes quantized tensors");
}

gnl_tensor *gnl_input(gnl_graph *graph, gnl_type type, gnl_shape shape) {
    return takes_type(graph, type) ? make_lasting(graph_scratch(graph, (tensor_type)type, shape)) : NULL;
}

gnl_tensor *gnl_weights(gnl_graph *graph, const char *format, gnl_shape shape) {
    if (!graph)
        return NULL;
    const quant_format *found = format ? quant_find(format) : NULL;
    if (!found)
        return GRAPH_FAIL(graph, GNL_ERROR_UNSUPPORTED, "there is no weight format %.40s; docs/models.md lists them",
                          format ? format : "NULL");
    return make_lasting(graph_weights(graph, found, shape, (gpu_range){.bytes = UINT64_MAX}));
}

gnl_tensor *gnl_output(gnl_tensor *tensor) {
    if (!tensor || !op_require(tensor->graph, tensor_has_elements(tensor), "an output cannot be quantized; cast it"))
        return NULL;
    gnl_tensor *output = make_lasting(graph_scratch(tensor->graph, tensor->type, tensor_shape_of(tensor)));
    if (output)
        program_held(output)->blank = true;
    return gnl_copy(output, tensor);
}

gnl_tensor *gnl_import(gnl_graph *graph, const gnl_tensor *tensor) {
    if (!program_is_sound(graph, NULL) ||
        !op_require(graph,
                    tensor && tensor->root->external && program_of(tensor->graph)->device == program_of(graph)->device,
                    "import takes an input, an output, weights or a wrapped buffer, from a graph of the same device"))
        return NULL;
    program *p = program_of(graph);
    const gnl_tensor *root = tensor->root;
    struct WGPUBufferImpl *handle = gpu_buffer_handle(root->memory.buffer);
    if (!find_held(p, handle) && !hold(p, program_held(tensor)))
        return NULL;
    gnl_tensor *own = graph_scratch(graph, root->type, tensor_shape_of(root));
    if (!own)
        return NULL;
    own->format = root->format;
    own->external = true;
    own->memory = root->memory;
    own->memory.buffer = find_held(p, handle)->buffer;
    if (tensor == root)
        return own;
    tensor_layout layout = {
        .type = tensor->type, .shape = tensor_shape_of(tensor), .offset = tensor_offset_bytes(tensor)};
    for (int axis = 0; axis < 4; axis++)
        layout.strides[axis] = tensor->stride[axis] * tensor_type_bytes(tensor->type);
    return graph_view_as(own, layout);
}

gnl_tensor *gnl_wrap(gnl_graph *graph, gnl_type type, gnl_shape shape, gnl_wgpu_buffer memory) {
    if (!takes_type(graph, type) || !op_require(graph, memory.buffer != NULL, "the buffer to wrap is NULL"))
        return NULL;
    program *p = program_of(graph);
    const held_buffer *known = find_held(p, memory.buffer);
    gpu_buffer *buffer = known ? known->buffer : hold_new(p, gpu_buffer_wrap(p->device, memory.buffer, &graph->error));
    if (!buffer)
        return NULL;
    return graph_external_as(graph, buffer, gpu_buffer_bytes(buffer),
                             layout_dense((tensor_type)type, shape, memory.offset));
}

gnl_shape gnl_tensor_shape(const gnl_tensor *tensor) {
    return tensor ? tensor_shape_of(tensor) : (gnl_shape){0};
}

gnl_type gnl_tensor_type(const gnl_tensor *tensor) {
    return tensor ? (gnl_type)tensor->type : GNL_F32;
}

uint64_t gnl_tensor_bytes(const gnl_tensor *tensor) {
    if (!tensor)
        return 0;
    uint64_t elements = tensor_elements(tensor);
    return tensor->format ? quant_file_bytes(tensor->format, elements) : elements * tensor_type_bytes(tensor->type);
}
