#include "ops/op.h"

#include <stdio.h>

static void generate(kernel *k, const gnl_tensor *node) {
    const char *function = wgsl_find(&k->values, span_of("F"))->string;
    char rounding[40];
    snprintf(rounding, sizeof rounding, "%s_round", function);
    kernel_reduction(k, (kernel_team){.function = "block_sum", .value = "f32", .members = 8});
    wgsl_set_string(&k->values, "OUTER", function);
    wgsl_set_string(&k->values, "F", rounding);
    op_write_bytes(k, node);
    kernel_set(k, "SCATTERS_BYTES", false);
    kernel_expand(k, "ops/norm_input.wgsl");
}

static const op norm_input_op = {
    .name = "norm_input", .kind = OP_STORE, .generate = generate, .operands = 2, .needs_blocks = true, .taps = true};

gnl_tensor *op_norm_input(const gnl_tensor *x, op_norm norm) {
    gnl_graph *graph = x->graph;
    for (size_t i = x->order; i < graph->node_count; i++) {
        gnl_tensor *made = graph->nodes[i];
        if (made->op == &norm_input_op && made->sources[0] == norm.input && made->sources[1] == norm.weight)
            return made;
    }
    gnl_tensor *node = graph_node(graph, &(node_desc){.op = &norm_input_op,
                                                      .type = TENSOR_Q8,
                                                      .shape = tensor_shape_of(x),
                                                      .batched = x->batched,
                                                      .sources = {norm.input, norm.weight}});
    if (node)
        node->squares = true;
    return node;
}
