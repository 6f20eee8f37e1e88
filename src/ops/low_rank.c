#include "ops/low_rank.h"

#include "base/numbers.h"
#include "ops/product_kernels.h"

static void generate_add(kernel *k, const gnl_tensor *node) {
    op_read(k, "lowered", node->sources[1]);
    op_read(k, "up", node->sources[2]);
    kernel_set(k, "RANK", node->sources[2]->shape[0]);
    kernel_set(k, "UP_ROWS", node->shape[0]);
    kernel_expand(k, "ops/low_rank_add.wgsl");
}

static void generate_exchange(kernel *k, const gnl_tensor *node) {
    uint32_t threads = kernel_threads(k->caps, 256);
    kernel_launch(k, (kernel_grid){threads, CEIL_DIV(node->shape[0], threads), 1, 1});
    kernel_write(k, "words", node);
    kernel_set(k, "COUNT", node->shape[0]);
    kernel_expand(k, "ops/low_rank_exchange.wgsl");
}

static const op add_op = {.name = "low_rank", .kind = OP_POINTWISE, .generate = generate_add, .operands = 1};
static const op exchange_op = {.name = "exchange", .kind = OP_OPAQUE, .generate = generate_exchange};

gnl_tensor *op_add_low_rank(gnl_tensor *y, gnl_tensor *lowered, gnl_tensor *up) {
    if (!y || !lowered || !up ||
        !op_require(y->graph,
                    lowered->type == TENSOR_F32 && up->type == TENSOR_F32 && lowered->shape[0] == up->shape[0] &&
                        up->shape[0] % 4 == 0 && tensor_rows(lowered) == tensor_rows(y) && up->shape[1] == y->shape[0],
                    "a low-rank term takes a multiple of 4 floats for each row of its result, and for each column"))
        return NULL;
    return graph_node(
        y->graph,
        &(node_desc){.op = &add_op, .shape = tensor_shape_of(y), .batched = y->batched, .sources = {y, lowered, up}});
}

gnl_tensor *op_exchange(gnl_graph *graph, uint32_t words) {
    return graph_node(graph, &(node_desc){.op = &exchange_op, .type = TENSOR_U32, .shape = SHAPE(words)});
}

// ---- Within a matvec ----

static void define_term(kernel *k, const gnl_tensor *node, uint32_t matrix) {
    static const char *const segments[] = {"term0_", "term1_"};
    gnl_tensor *const *sources = node->sources + TENSOR_MAX_SOURCES;
    while (!sources[-1])
        sources--;
    sources -= TERM_SOURCES;
    size_t scope = k->values.count;
    op_more_weights(k, segments[matrix], sources[TERM_DOWN]);
    wgsl_set_string(&k->values, "F", matrix ? "term1" : "term0");
    op_write(k, "exchange", sources[TERM_EXCHANGE]);
    op_read(k, "up", sources[TERM_UP]);
    kernel_set(k, "MATRIX", matrix);
    kernel_expand(k, "ops/piece_dots.wgsl");
    kernel_expand(k, "ops/matvec_low_rank.wgsl");
    k->values.count = scope;
}

uint32_t low_rank_groups(const product_job *job, uint32_t teams) {
    const low_rank_desc *desc = &job->desc->term;
    uint32_t outputs = 0;
    while (outputs < LOW_RANK_MAX_OUTPUTS && desc->ends[outputs])
        outputs++;
    return CEIL_DIV(outputs * desc->rank, teams);
}

void low_rank_define(kernel *k, const product_job *job) {
    const low_rank_desc *desc = &job->desc->term;
    text output = {0};
    text_add(&output, "0u");
    for (uint32_t i = 1; i < LOW_RANK_MAX_OUTPUTS && desc->ends[i]; i++)
        text_printf(&output, " + u32(column >= %u)", desc->ends[i - 1]);
    kernel_set_text(k, "OUTPUT_OF_COLUMN", &output);
    kernel_set(k, "RANK", desc->rank);
    kernel_set(k, "UP_ROWS", job->rows);
    kernel_set(k, "COPIES", LOW_RANK_COPIES);
    kernel_set(k, "PATIENCE", desc->patience);
    define_term(k, job->node, 0);
    if (k->twin)
        define_term(k, k->twin, 1);
}
