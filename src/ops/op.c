#include "ops/op.h"

#include <stdio.h>

bool op_always(const gnl_tensor *node) {
    (void)node;
    return true;
}

static void add_prefixed(kernel *k, const char *name, const gnl_tensor *tensor,
                         void (*add)(kernel *, const char *, const gnl_tensor *)) {
    char prefixed[sizeof k->operands[0].name];
    snprintf(prefixed, sizeof prefixed, "%s_%s", wgsl_find(&k->values, span_of("F"))->string, name);
    add(k, prefixed, tensor);
}

void op_read(kernel *k, const char *name, const gnl_tensor *tensor) {
    add_prefixed(k, name, tensor, kernel_read);
}

void op_write(kernel *k, const char *name, const gnl_tensor *tensor) {
    add_prefixed(k, name, tensor, kernel_write);
}

static void define_matrix(kernel *k, const char *segment, int index, const gnl_tensor *matrix) {
    text name = {0};
    text_printf(&name, "%sw%d", segment, index);
    kernel_read(k, text_string(&name), matrix);
    kernel_set_text(k, "W", &name);
    text_printf(&name, "%sw0_Packed", segment);
    kernel_set_text(k, "STORED", &name);
    kernel_expand(k, "quant/weights.wgsl");
}

static void describe_matrix(kernel *k, const gnl_tensor *w0) {
    static const char *const planes[QUANT_MAX_PLANES] = {"PLANE0", "PLANE1", "PLANE2", "PLANE3"};
    const quant_format *format = w0->format;
    uint64_t values = (uint64_t)w0->shape[0] * w0->shape[1];
    for (unsigned plane = 0; plane < QUANT_MAX_PLANES; plane++)
        kernel_set(k, planes[plane], (int64_t)(quant_plane_offset(format, values, plane) / 16));
    wgsl_set_string(&k->values, "FORMAT", format->shader);
    kernel_set(k, "INTEGER", format->integer);
    kernel_set(k, "SPARE_BITS", format->spare_bits);
    kernel_set(k, "HALF_SCALES", format->half_scales);
    kernel_set(k, "OFFSETS", format->offsets);
    kernel_set(k, "PIECE", quant_piece_values(format));
    kernel_set(k, "PIECES", w0->shape[0] / quant_piece_values(format));
    kernel_set(k, "WEIGHT_ROWS", w0->shape[1]);
}

void op_weights(kernel *k, const gnl_tensor *w0, const gnl_tensor *w1) {
    describe_matrix(k, w0);
    kernel_set(k, "CPU", k->caps->kind == GPU_CPU);
    kernel_set(k, "MATRICES", w1 ? 2 : 1);
    wgsl_set_string(&k->values, "SEGMENT", "");
    kernel_expand(k, "quant/pieces.wgsl");
    define_matrix(k, "", 0, w0);
    if (w1)
        define_matrix(k, "", 1, w1);
}

void op_more_weights(kernel *k, const char *segment, const gnl_tensor *weights) {
    describe_matrix(k, weights);
    wgsl_set_string(&k->values, "SEGMENT", segment);
    define_matrix(k, segment, 0, weights);
}

gnl_tensor *op_find_reader(const gnl_tensor *x, const op *reader) {
    const gnl_graph *graph = x->graph;
    for (size_t i = graph->node_count; i-- > (x->root->op ? x->root->order : 0);)
        if (graph->nodes[i]->op == reader && graph->nodes[i]->sources[0] == x)
            return op_unchanged_since(x, graph->nodes[i]->order) ? graph->nodes[i] : NULL;
    return NULL;
}

bool op_unchanged_since(const gnl_tensor *tensor, uint32_t order) {
    const gnl_graph *graph = tensor->graph;
    for (size_t i = order; i < graph->node_count; i++)
        if (graph->nodes[i]->target && tensors_overlap(graph->nodes[i]->target, tensor))
            return false;
    return true;
}
