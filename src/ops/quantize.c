#include "ops/op.h"
#include "ops/ops.h"

void op_write_bytes(kernel *k, const gnl_tensor *out) {
    op_write(k, "out", out);
    kernel_reduction(k, (kernel_team){.function = "block_max", .value = "u32", .members = 8, .maximum = true});
    kernel_set(k, "BLOCKS", out->shape[0] / 32);
    kernel_set(k, "ROW_WORDS", (int64_t)tensor_q8_row_bytes(out->shape[0]) / 4);
    kernel_pass(k, "OUT_ROWS", tensor_rows(out));
}

static void generate(kernel *k, const gnl_tensor *node) {
    op_write_bytes(k, node);
    kernel_set(k, "SCATTERS_BYTES", false);
    kernel_expand(k, "ops/quantize.wgsl");
}

static const op quantize_op = {
    .name = "quantize", .kind = OP_STORE, .generate = generate, .operands = 1, .needs_blocks = true};

gnl_tensor *op_quantize(gnl_tensor *x) {
    if (!x || !op_require(x->graph, op_is_float(x) && x->shape[0] % 32 == 0,
                          "quantize takes a float tensor whose width is a multiple of 32"))
        return NULL;
    gnl_tensor *made = op_find_reader(x, &quantize_op);
    if (made)
        return made;
    node_desc node = {
        .op = &quantize_op, .type = TENSOR_Q8, .shape = tensor_shape_of(x), .batched = x->batched, .sources = {x}};
    return graph_node(x->graph, &node);
}
