// Gathering and scattering rows.
#include "ops/op.h"
#include "ops/ops.h"

static void read_ids(kernel *k, const gnl_tensor *node, const gnl_tensor *table, uint32_t first_id, bool ring) {
    op_read(k, "ids", node->sources[1]);
    wgsl_set_string(&k->values, "ROW_IDS", "ops/row_ids.wgsl");
    kernel_set(k, "TABLE_ROWS", tensor_rows(table));
    kernel_set(k, "FIRST_ID", first_id);
    kernel_set(k, "RING", ring);
}

void op_expand_get_rows(kernel *k, const gnl_tensor *table, const char *locate) {
    if (table->type == TENSOR_WEIGHTS)
        op_weights(k, table, NULL);
    else
        kernel_read(k, "table", table);
    kernel_set(k, "WEIGHTS", table->type == TENSOR_WEIGHTS);
    kernel_pass(k, "TABLE_COLUMNS", table->shape[0]);
    wgsl_set_string(&k->values, "LOCATE", locate);
    kernel_expand(k, "ops/get_rows.wgsl");
}

static void generate_get(kernel *k, const gnl_tensor *node) {
    kernel_launch_quads(k, tensor_shape_of(node), 128);
    wgsl_set_string(&k->values, "F", "gather");
    read_ids(k, node, node->sources[0], *(const uint32_t *)node->parameters, false);
    op_expand_get_rows(k, node->sources[0], "kernel/quads.wgsl");
}

static void generate_set(kernel *k, const gnl_tensor *node) {
    read_ids(k, node, node->target, 0, *(const bool *)node->parameters);
    if (node->op->needs_blocks)
        op_write_bytes(k, node->target);
    else
        op_write(k, "target", node->target);
    kernel_set(k, "SCATTERS_BYTES", node->op->needs_blocks);
    kernel_expand(k, "ops/set_rows.wgsl");
}

static const op get_op = {.name = "get_rows", .kind = OP_HEAVY, .generate = generate_get, .emits_blocks = op_always};
static const op set_op = {.name = "set_rows", .kind = OP_STORE, .generate = generate_set, .operands = 1};
static const op set_bytes_op = {
    .name = "set_byte_rows", .kind = OP_STORE, .generate = generate_set, .operands = 1, .needs_blocks = true};

gnl_tensor *op_get_rows(gnl_tensor *table, gnl_tensor *ids, uint32_t first_id) {
    if (!table || !ids ||
        !op_require(table->graph, !op_is_integer(table) && table->type != TENSOR_Q8 && op_is_index(ids, ids->shape[1]),
                    "get_rows takes weights or floats, and a U32 id per row"))
        return NULL;
    return graph_node(table->graph, &(node_desc){.op = &get_op,
                                                 .shape = SHAPE(table->shape[0], ids->shape[1]),
                                                 .batched = ids->batched,
                                                 .sources = {table, ids},
                                                 .parameters = &first_id,
                                                 .parameter_bytes = sizeof first_id});
}

static gnl_tensor *set_rows(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids, bool ring) {
    bool bytes = target && target->type == TENSOR_Q8 && target->shape[0] % 32 == 0;
    if (!target || !source || !ids ||
        !op_require(target->graph,
                    (bytes || op_is_float(target)) && op_is_float(source) && target->shape[0] == source->shape[0] &&
                        op_is_index(ids, tensor_rows(source)) && !tensors_overlap(target, source),
                    "set_rows takes separate float tensors of one width, and a U32 id per row"))
        return NULL;
    graph_node(target->graph, &(node_desc){.op = bytes ? &set_bytes_op : &set_op,
                                           .shape = tensor_shape_of(source),
                                           .batched = source->batched,
                                           .sources = {source, ids},
                                           .target = target,
                                           .parameters = &ring,
                                           .parameter_bytes = sizeof ring});
    return target;
}

gnl_tensor *op_set_rows(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids) {
    return set_rows(target, source, ids, false);
}

gnl_tensor *op_set_ring_rows(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids) {
    return set_rows(target, source, ids, true);
}
