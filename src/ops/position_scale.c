#include "ops/op.h"
#include "ops/ops.h"

static void generate(kernel *k, const gnl_tensor *node) {
    const position_scale *scale = node->parameters;
    op_read(k, "positions", node->sources[1]);
    kernel_set(k, "PERIOD", scale->period);
    kernel_set_float(k, "STRENGTH", scale->strength);
    kernel_expand(k, "ops/position_scale.wgsl");
}

static const op scale_op = {.name = "position_scale", .kind = OP_POINTWISE, .generate = generate, .operands = 1};

gnl_tensor *op_scale_by_position(gnl_tensor *x, gnl_tensor *positions, position_scale scale) {
    if (!x || !positions ||
        !op_require(x->graph, op_is_float(x) && op_is_index(positions, tensor_rows(x)) && scale.period,
                    "scaling by position takes floats, a U32 position per row, and a period"))
        return NULL;
    return graph_node(x->graph, &(node_desc){.op = &scale_op,
                                             .shape = tensor_shape_of(x),
                                             .batched = x->batched,
                                             .sources = {x, positions},
                                             .parameters = &scale,
                                             .parameter_bytes = sizeof scale});
}
