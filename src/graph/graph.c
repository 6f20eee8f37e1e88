#include "graph/graph.h"

#include "base/array.h"
#include "base/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void graph_free(gnl_graph *graph) {
    arena_free(&graph->memory);
    free((void *)graph->nodes);
    *graph = (gnl_graph){0};
}

static void *out_of_memory(gnl_graph *graph) {
    (void)FAIL_MEMORY(&graph->error);
    return NULL;
}

static gnl_tensor *new_tensor(gnl_graph *graph) {
    if (graph->error.status != GNL_OK)
        return NULL;
    gnl_tensor *tensor = arena_alloc(&graph->memory, 1, sizeof *tensor);
    if (!tensor)
        return out_of_memory(graph);
    tensor->graph = graph;
    tensor->order = UINT32_MAX;
    return tensor;
}

gnl_tensor *graph_scratch(gnl_graph *graph, tensor_type type, tensor_shape shape) {
    gnl_tensor *tensor = new_tensor(graph);
    if (!tensor)
        return NULL;
    tensor->type = type;
    tensor->root = tensor;
    tensor->id = graph->root_count++;
    uint64_t elements = 1;
    for (int axis = 0; axis < 4; axis++) {
        tensor->shape[axis] = MAX(shape.sizes[axis], 1);
        tensor->stride[axis] = elements;
        elements *= tensor->shape[axis];
        // Shaders index with 32 bits.
        if (elements > UINT32_MAX)
            return GRAPH_FAIL(graph, GNL_ERROR_LIMIT, "a tensor has more than 2^32 elements; split it");
    }
    return tensor;
}

static gnl_tensor *attach(gnl_tensor *tensor, gpu_range memory) {
    if (!tensor)
        return NULL;
    if (memory.offset % 16 || memory.bytes < ROUND_UP(tensor_span_bytes(tensor), 16))
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT,
                          "a tensor's memory must start at a multiple of 16 bytes and hold it, padded to 16 bytes");
    tensor->memory = memory;
    tensor->external = true;
    return tensor;
}

gnl_tensor *graph_external(gnl_graph *graph, tensor_type type, tensor_shape shape, gpu_range memory) {
    return attach(graph_scratch(graph, type, shape), memory);
}

gnl_tensor *tensor_as_batch(gnl_tensor *tensor) {
    if (tensor)
        tensor->batched = true;
    return tensor;
}

gnl_tensor *graph_weights(gnl_graph *graph, const quant_format *format, tensor_shape shape, gpu_range memory) {
    gnl_tensor *tensor = graph_scratch(graph, TENSOR_WEIGHTS, shape);
    if (!tensor)
        return NULL;
    uint32_t multiple = MAX(format->block_values, quant_piece_values(format));
    if (tensor->shape[0] % multiple)
        return GRAPH_FAIL(graph, GNL_ERROR_UNSUPPORTED, "a %s matrix has %u columns, but needs a multiple of %u",
                          format->name, tensor->shape[0], multiple);
    tensor->format = format;
    return attach(tensor, memory);
}

gnl_tensor *graph_node(gnl_graph *graph, const node_desc *desc) {
    for (int s = 0; s < TENSOR_MAX_SOURCES && desc->sources[s]; s++)
        if (desc->sources[s]->graph != graph || (desc->target && desc->target->graph != graph))
            return GRAPH_FAIL(graph, GNL_ERROR_ARGUMENT, "an operation got tensors of two graphs; use gnl_import");
    gnl_tensor *node = graph_scratch(graph, desc->type, desc->shape);
    if (!node)
        return NULL;
    void *parameters = arena_alloc(&graph->memory, 1, desc->parameter_bytes);
    if (!parameters || !ARRAY_RESERVE(graph->nodes, graph->node_capacity, graph->node_count + 1))
        return out_of_memory(graph);
    if (desc->parameter_bytes)
        memcpy(parameters, desc->parameters, desc->parameter_bytes);
    node->op = desc->op;
    node->batched = desc->batched;
    memcpy((void *)node->sources, (const void *)desc->sources, sizeof node->sources);
    node->target = desc->target;
    node->parameters = parameters;
    node->order = (uint32_t)graph->node_count;
    graph->nodes[graph->node_count++] = node;
    return node;
}

gnl_tensor *graph_view(const gnl_tensor *of) {
    if (!tensor_has_elements(of))
        return GRAPH_FAIL(of->graph, GNL_ERROR_UNSUPPORTED, "a quantized tensor has no views; cast it first");
    gnl_tensor *view = new_tensor(of->graph);
    if (!view)
        return NULL;
    view->type = of->type;
    view->root = of->root;
    view->offset = of->offset;
    view->batched = of->batched;
    memcpy(view->shape, of->shape, sizeof view->shape);
    memcpy(view->stride, of->stride, sizeof view->stride);
    return view;
}

gnl_tensor *gnl_slice(gnl_tensor *tensor, unsigned axis, uint32_t first, uint32_t count) {
    if (!tensor)
        return NULL;
    if (axis > 3 || count == 0 || (uint64_t)first + count > tensor->shape[axis])
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "a slice of %u from %u is outside axis %u of its tensor",
                          count, first, axis);
    if (count == tensor->shape[axis])
        return tensor;
    gnl_tensor *view = graph_view(tensor);
    if (!view)
        return NULL;
    view->offset += first * view->stride[axis];
    view->shape[axis] = count;
    view->batched &= axis == 0;
    return view;
}

gnl_tensor *gnl_transpose(gnl_tensor *tensor, unsigned axis, unsigned other_axis) {
    if (!tensor)
        return NULL;
    if (axis > 3 || other_axis > 3)
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "a tensor's axes are 0 to 3");
    gnl_tensor *view = graph_view(tensor);
    if (!view)
        return NULL;
    view->shape[axis] = tensor->shape[other_axis];
    view->shape[other_axis] = tensor->shape[axis];
    view->stride[axis] = tensor->stride[other_axis];
    view->stride[other_axis] = tensor->stride[axis];
    view->batched = false;
    return view;
}

bool tensor_same_shape(const gnl_tensor *a, const gnl_tensor *b) {
    return memcmp(a->shape, b->shape, sizeof a->shape) == 0;
}

uint64_t tensor_q8_row_bytes(uint32_t columns) {
    return columns + ROUND_UP((uint64_t)columns / 32 * sizeof(float), 16);
}

uint64_t tensor_span_bytes(const gnl_tensor *tensor) {
    if (tensor->type == TENSOR_WEIGHTS)
        return quant_gpu_bytes(tensor->format, (uint64_t)tensor->shape[0] * tensor_rows(tensor));
    if (tensor->type == TENSOR_Q8)
        return (tensor_q8_row_bytes(tensor->shape[0]) + (tensor->squares ? tensor->shape[0] / 8 : 0)) *
               tensor_rows(tensor);
    uint64_t last = 0;
    for (int axis = 0; axis < 4; axis++)
        last += (tensor->shape[axis] - 1) * tensor->stride[axis];
    return (last + 1) * tensor_type_bytes(tensor->type);
}

uint64_t tensor_offset_bytes(const gnl_tensor *tensor) {
    return tensor->offset * tensor_type_bytes(tensor->type);
}

bool tensor_is_even(const gnl_tensor *tensor, int axis) {
    uint64_t expected = axis == 0; // 0 until an axis sets the pace
    for (; axis < 4; axis++) {
        if (tensor->shape[axis] == 1)
            continue;
        if (tensor->stride[axis] == 0 || (expected && tensor->stride[axis] != expected))
            return false;
        expected = tensor->stride[axis] * tensor->shape[axis];
    }
    return true;
}

static bool share_memory(const gnl_tensor *a, const gnl_tensor *b) {
    return a->root == b->root ||
           (a->root->external && b->root->external && a->root->memory.buffer == b->root->memory.buffer);
}

static uint64_t first_byte(const gnl_tensor *tensor) {
    return tensor->root->memory.offset + tensor_offset_bytes(tensor);
}

bool tensors_coincide(const gnl_tensor *a, const gnl_tensor *b) {
    bool same = share_memory(a, b) && a->type == b->type && first_byte(a) == first_byte(b) && tensor_same_shape(a, b);
    for (int axis = 0; axis < 4; axis++)
        same &= a->shape[axis] == 1 || a->stride[axis] == b->stride[axis];
    return same;
}

bool tensors_overlap(const gnl_tensor *a, const gnl_tensor *b) {
    return share_memory(a, b) && first_byte(a) < first_byte(b) + tensor_span_bytes(b) &&
           first_byte(b) < first_byte(a) + tensor_span_bytes(a);
}

struct tensor_description tensor_describe(const gnl_tensor *tensor) {
    static const char *const names[] = {"F32", "F16", "BF16", "I32", NULL, "U32", "Q8"};
    struct tensor_description result;
    int axes = 4;
    while (axes > 1 && tensor->shape[axes - 1] == 1)
        axes--;
    int length =
        snprintf(result.text, sizeof result.text, "%s [", tensor->format ? tensor->format->name : names[tensor->type]);
    for (int axis = 0; axis < axes; axis++)
        length += snprintf(result.text + length, sizeof result.text - (size_t)length, "%u%s", tensor->shape[axis],
                           axis + 1 < axes ? ", " : "]");
    return result;
}
