#include "ops/op.h"
#include "ops/ops.h"

typedef struct rope {
    enum { PLAIN, LONG, GRID } kind; // the last two have a fourth source
    uint32_t short_length;
} rope;

static void generate(kernel *k, const gnl_tensor *node) {
    const rope *r = node->parameters;
    op_read(k, "positions", node->sources[1]);
    op_read(k, "table", node->sources[2]);
    kernel_set(k, "HEAD_SIZE", node->sources[2]->shape[0]);
    kernel_set(k, "LONG_ROPE", r->kind == LONG);
    kernel_set(k, "GRID_ROPE", r->kind == GRID);
    kernel_set(k, "SHORT_LENGTH", r->short_length);
    if (r->kind != PLAIN)
        op_read(k, r->kind == LONG ? "lengths" : "places", node->sources[3]);
    kernel_expand(k, "ops/rope_table.wgsl");
}

static const op rope_op = {.name = "rope", .kind = OP_POINTWISE, .generate = generate, .operands = 1};

static gnl_tensor *rotate(gnl_tensor *x, gnl_tensor *positions, gnl_tensor *table, gnl_tensor *per_row, rope r) {
    if (!x || !positions || !table ||
        !op_require(x->graph,
                    op_is_float(x) && op_is_index(positions, tensor_rows(x)) && table->type == TENSOR_U32 &&
                        table->stride[0] == 1 && table->shape[0] % 4 == 0 && x->shape[0] % table->shape[0] == 0,
                    "rope takes rows of whole heads, whose size is a multiple of 4, and a U32 position per row"))
        return NULL;
    return graph_node(x->graph, &(node_desc){.op = &rope_op,
                                             .shape = tensor_shape_of(x),
                                             .batched = x->batched,
                                             .sources = {x, positions, table, per_row},
                                             .parameters = &r,
                                             .parameter_bytes = sizeof r});
}

gnl_tensor *op_rope(gnl_tensor *x, gnl_tensor *positions, gnl_tensor *table) {
    return rotate(x, positions, table, NULL, (rope){PLAIN, 0});
}

gnl_tensor *op_long_rope(gnl_tensor *x, gnl_tensor *positions, gnl_tensor *table, gnl_tensor *lengths,
                         uint32_t short_length) {
    if (!x || !table ||
        !op_require(x->graph, lengths && op_is_index(lengths, tensor_rows(x)) && tensor_rows(table) == 2,
                    "long rope takes a table of two rows, and a U32 length per row"))
        return NULL;
    return rotate(x, positions, table, lengths, (rope){LONG, short_length});
}

gnl_tensor *op_grid_rope(gnl_tensor *x, gnl_tensor *positions, gnl_tensor *table, gnl_tensor *places) {
    if (!x || !table ||
        !op_require(x->graph, places && op_is_index(places, tensor_rows(x)) && tensor_rows(table) == 2,
                    "grid rope takes a table of two rows, and a U32 place per row"))
        return NULL;
    return rotate(x, positions, table, places, (rope){GRID, 0});
}
