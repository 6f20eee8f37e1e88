#include "ops/op.h"
#include "ops/ops.h"

static void generate(kernel *k, const gnl_tensor *node) {
    kernel_launch_quads(k, tensor_shape_of(node), 64);
    kernel_read(k, "x", node->sources[0]);
    kernel_read(k, "ranges", node->sources[1]);
    kernel_set(k, "X_ROWS", tensor_rows(node->sources[0]));
    kernel_expand(k, "ops/mean_rows.wgsl");
}

static const op mean_op = {.name = "mean_rows", .kind = OP_HEAVY, .generate = generate};

gnl_tensor *op_mean_rows(gnl_tensor *x, gnl_tensor *ranges) {
    if (!x || !ranges ||
        !op_require(x->graph, op_is_float(x) && op_is_index(ranges, ranges->shape[1]),
                    "mean_rows takes floats, and a U32 range per row"))
        return NULL;
    return graph_node(
        x->graph, &(node_desc){.op = &mean_op, .shape = SHAPE(x->shape[0], ranges->shape[1]), .sources = {x, ranges}});
}
