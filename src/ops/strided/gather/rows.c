// Gathering and scattering rows, in batches, and to and from quantized weights.
#include "ops/strided/gather/rows.h"

#include "base/numbers.h"
#include "ops/elementwise.h"
#include "ops/strided/gather/gather.h"
#include "ops/strided/views.h"

// Each thread of a sum looks at every id four times, and llvmpipe ends its loops after 65,535 rounds.
enum { MAX_SUMMED_IDS = 8192 };

// Sets what ops/strided/gather/row_ids.wgsl needs. Without ids, row i meets row i.
static void read_ids(kernel *k, const gnl_tensor *node, const gnl_tensor *table) {
    if (node->sources[1])
        op_read(k, "ids", node->sources[1]);
    wgsl_set_string(&k->values, "ROW_IDS", "ops/strided/gather/row_ids.wgsl");
    kernel_pass(k, "TABLE_ROWS", tensor_rows(table));
    kernel_set(k, "HAS_IDS", node->sources[1] != NULL);
    kernel_pass(k, "FIRST_ID", *(const uint32_t *)node->parameters);
    kernel_pass_four(k, "TABLE_SHAPE", table->shape);
    kernel_pass_four(k, "LISTED_SHAPE", node->shape);
}

static void generate_gather(kernel *k, const gnl_tensor *node) {
    const gnl_tensor *table = node->sources[0];
    kernel_launch_places(k, tensor_shape_of(node));
    wgsl_set_string(&k->values, "F", "gather");
    read_ids(k, node, table);
    if (table->type == TENSOR_WEIGHTS) {
        gnl_tensor *matrix = arena_alloc(&k->graph->memory, 1, sizeof *matrix);
        if (!matrix) {
            (void)FAIL_MEMORY(&k->error);
            return;
        }
        *matrix = *table;
        memcpy(matrix->shape, (uint32_t[]){table->shape[0], tensor_rows(table), 1, 1}, sizeof matrix->shape);
        table = matrix;
    }
    op_expand_get_rows(k, table, "kernel/strided/places.wgsl");
}

static void generate_scatter(kernel *k, const gnl_tensor *node) {
    op_write(k, "target", node->target);
    read_ids(k, node, node->target);
    kernel_set(k, "SCATTERS_BYTES", false);
    kernel_expand(k, "ops/set_rows.wgsl");
}

static bool is_format(const gnl_tensor *weights, const char *name) {
    return strcmp(weights->format->name, name) == 0;
}

static void generate_encode(kernel *k, const gnl_tensor *node) {
    const gnl_tensor *target = node->target;
    uint32_t threads = kernel_threads(k->caps, 64), blocks = tensor_elements(node->sources[0]) / 32;
    kernel_launch(k, (kernel_grid){threads, 1, 1, CEIL_DIV(blocks, threads)});
    k->cost = 512.0 * blocks;
    kernel_read(k, "x", node->sources[0]);
    kernel_write(k, "planes", target);
    kernel_pass(k, "BLOCKS", blocks);
    kernel_pass(k, "SECOND_PLANE", (uint32_t)(quant_plane_offset(target->format, tensor_elements(target), 1) / 4));
    kernel_pass(k, "THIRD_PLANE", (uint32_t)(quant_plane_offset(target->format, tensor_elements(target), 2) / 4));
    kernel_set(k, "BYTES", is_format(target, "Q8_0"));
    kernel_set(k, "OFFSET", is_format(target, "Q4_1"));
    wgsl_set_string(&k->values, "F", "encode");
    gnl_tensor listed = *node;
    memcpy(listed.shape, node->sources[0]->shape, sizeof listed.shape);
    read_ids(k, &listed, target);
    kernel_expand(k, "ops/strided/gather/encode_rows.wgsl");
}

static void generate_sum(kernel *k, const gnl_tensor *node) {
    kernel_read(k, "x", node->sources[0]);
    kernel_read(k, "ids", node->sources[1]);
    op_gather(k, node, "ops/strided/gather/sum_rows_by_id.wgsl", node->sources[1]->shape[0]);
}

static const op gather_op = {.name = "gather_rows", .kind = OP_HEAVY, .generate = generate_gather};
static const op scatter_op = {.name = "scatter_rows", .kind = OP_STORE, .generate = generate_scatter, .operands = 1};
static const op encode_op = {.name = "encode_rows", .kind = OP_OPAQUE, .generate = generate_encode};
static const op sum_op = {.name = "sum_rows_by_id", .kind = OP_HEAVY, .generate = generate_sum};

static gnl_tensor *add_node(node_desc desc, uint32_t first_id) {
    desc.parameters = &first_id;
    desc.parameter_bytes = sizeof first_id;
    return desc.sources[0] ? graph_node(desc.sources[0]->graph, &desc) : NULL;
}

static bool has_too_many_rows(const gnl_tensor *table) {
    return table && op_is_float(table) && op_axis_to_split(table) == 1;
}

// Each half of a table that cannot be bound gives zeros for the rows of the other.
static gnl_tensor *gather(gnl_tensor *table, gnl_tensor *ids, tensor_shape shape, uint32_t first_id) {
    if (!has_too_many_rows(table))
        return add_node((node_desc){.op = &gather_op, .shape = shape, .sources = {table, ids}}, first_id);
    uint32_t half = table->shape[1] / 2;
    gnl_tensor *low = gather(gnl_slice(table, 1, 0, half), ids, shape, first_id);
    return gnl_add(gather(gnl_slice(table, 1, half, table->shape[1] - half), ids, shape, first_id + half), low);
}

gnl_tensor *rows_decoded(gnl_tensor *weights) {
    return gather(weights, NULL, tensor_shape_of(weights), 0);
}

static bool are_ids(const gnl_tensor *ids) {
    return op_is_integer(ids) && ids->shape[3] == 1;
}

gnl_tensor *gnl_gather_rows(gnl_tensor *table, gnl_tensor *ids) {
    if (!table || !ids)
        return NULL;
    if (!are_ids(ids) || ids->shape[1] % table->shape[2] || ids->shape[2] % table->shape[3])
        return GRAPH_FAIL(table->graph, GNL_ERROR_ARGUMENT,
                          "gather_rows got the table %s and the ids %s, but takes I32 ids {count, a, b}, where axes 2 "
                          "and 3 of the table divide a and b",
                          TENSOR_TEXT(table), TENSOR_TEXT(ids));
    tensor_shape shape = SHAPE(table->shape[0], ids->shape[0], ids->shape[1], ids->shape[2]);
    if (!op_is_integer(table))
        return gather(table, ids, shape, 0);
    gnl_tensor *bits = add_node((node_desc){.op = &gather_op, .shape = shape, .sources = {op_as_bits(table), ids}}, 0);
    return graph_retype(bits, table->type);
}

static gnl_tensor *encode(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids) {
    if (!is_format(target, "Q8_0") && !is_format(target, "Q4_0") && !is_format(target, "Q4_1"))
        return GRAPH_FAIL(target->graph, GNL_ERROR_UNSUPPORTED,
                          "the GPU cannot round values to %s; use Q8_0, Q4_0 or Q4_1", target->format->name);
    return add_node((node_desc){.op = &encode_op, .sources = {source, ids}, .target = target}, 0) ? target : NULL;
}

static void scatter(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids, uint32_t first_id) {
    if (has_too_many_rows(target)) {
        uint32_t half = target->shape[1] / 2;
        scatter(gnl_slice(target, 1, 0, half), source, ids, first_id);
        scatter(gnl_slice(target, 1, half, target->shape[1] - half), source, ids, first_id + half);
    } else if (target && source) {
        node_desc desc = {
            .op = &scatter_op, .shape = tensor_shape_of(source), .sources = {source, ids}, .target = target};
        add_node(desc, first_id);
    }
}

// Threads would otherwise read what others have already overwritten.
static gnl_tensor *apart_from(const gnl_tensor *target, gnl_tensor *tensor) {
    if (!tensors_overlap(target, tensor))
        return tensor;
    return gnl_copy(graph_scratch(tensor->graph, tensor->type, tensor_shape_of(tensor)), tensor);
}

gnl_tensor *gnl_scatter_rows(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids) {
    if (!op_has_operands(target, source) || !op_has_operands(target, ids))
        return NULL;
    const uint32_t *to = target->shape, *from = source->shape;
    if (!tensor_has_elements(source) || !are_ids(ids) || to[0] != from[0] || to[2] != from[2] || to[3] != from[3] ||
        ids->shape[0] != from[1] || from[2] % ids->shape[1] || from[3] % ids->shape[2])
        return GRAPH_FAIL(target->graph, GNL_ERROR_ARGUMENT,
                          "scatter_rows got the target %s, the source %s and the ids %s, but takes shapes that differ "
                          "only in axis 1, and an I32 id per row",
                          TENSOR_TEXT(target), TENSOR_TEXT(source), TENSOR_TEXT(ids));
    source = apart_from(target, source);
    ids = apart_from(target, ids);
    if (!source || !ids)
        return NULL;
    if (target->type == TENSOR_WEIGHTS)
        return encode(target, source, ids);
    bool exact = op_is_integer(target) && op_is_integer(source);
    scatter(exact ? op_as_bits(target) : target, exact ? op_as_bits(source) : source, ids, 0);
    return target->graph->error.status == GNL_OK ? target : NULL;
}

gnl_tensor *gnl_quantize_into(gnl_tensor *target, gnl_tensor *source) {
    if (!op_has_operands(target, source))
        return NULL;
    if (target->type != TENSOR_WEIGHTS || !op_is_float(source) || !tensor_same_shape(target, source))
        return GRAPH_FAIL(
            target->graph, GNL_ERROR_ARGUMENT,
            "quantize_into got the target %s and the source %s, but takes weights and floats of one shape",
            TENSOR_TEXT(target), TENSOR_TEXT(source));
    return encode(target, apart_from(target, source), NULL);
}

gnl_tensor *gnl_sum_rows_by_id(gnl_tensor *source, gnl_tensor *ids, uint32_t rows) {
    if (!source || !ids)
        return NULL;
    if (!op_is_float(source) || !op_is_integer(ids) || tensor_rows(ids) != 1 || ids->shape[0] != source->shape[1] ||
        tensor_rows(source) != source->shape[1] || rows == 0)
        return GRAPH_FAIL(source->graph, GNL_ERROR_ARGUMENT,
                          "sum_rows_by_id got %s and the ids %s, but takes a matrix of floats, an I32 id for each of "
                          "its rows, and at least 1 row to sum into",
                          TENSOR_TEXT(source), TENSOR_TEXT(ids));
    gnl_tensor *total = NULL;
    for (uint32_t first = 0, count; first < ids->shape[0]; first += count) {
        count = MIN(ids->shape[0] - first, MAX_SUMMED_IDS);
        node_desc part = {.op = &sum_op,
                          .shape = SHAPE(source->shape[0], rows),
                          .sources = {gnl_slice(source, 1, first, count), gnl_slice(ids, 0, first, count)}};
        if (!part.sources[1])
            return NULL;
        total = first ? gnl_add(add_node(part, 0), total) : add_node(part, 0);
    }
    return total;
}
