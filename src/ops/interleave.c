#include "ops/product_kernels.h"

static void generate(kernel *k, const gnl_tensor *node) {
    op_write(k, "out", node);
    kernel_set(k, "BLOCKS", node->shape[0] / 32);
    kernel_expand(k, "ops/interleave.wgsl");
}

const op op_interleave = {.name = "interleave", .kind = OP_STORE, .generate = generate, .operands = 1};

gnl_tensor *product_interleave(gnl_tensor *x) {
    gnl_tensor *made = op_find_reader(x, &op_interleave);
    if (made)
        return made;
    return graph_node(
        x->graph,
        &(node_desc){.op = &op_interleave, .shape = tensor_shape_of(x), .batched = x->batched, .sources = {x}});
}
