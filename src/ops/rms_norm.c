#include "base/numbers.h"
#include "ops/op.h"
#include "ops/ops.h"

static void generate(kernel *k, const gnl_tensor *node) {
    uint32_t quads = CEIL_DIV(node->shape[0], 4), rows = tensor_rows(node);
    // A lone row is a matter of latency, so it gets every thread it can use.
    uint32_t most = rows == 1 ? 512 : 256;
    most = k->caps->kind == GPU_CPU ? 8 : most;
    uint32_t threads = kernel_threads(k->caps, MIN(MAX(power_of_two_above(quads), 8), most));
    kernel_launch(k, (kernel_grid){threads, 1, 1, rows});
    kernel_reduction(k, (kernel_team){.function = "row_sum", .value = "f32", .members = threads});
    kernel_read(k, "x", node->sources[0]);
    kernel_set(k, "COLUMNS", node->shape[0]);
    kernel_set_float(k, "EPSILON", *(const float *)node->parameters);
    kernel_expand(k, "ops/rms_norm.wgsl");
    k->cost = 64.0 * quads * rows;
}

static const op norm_op = {.name = "rms_norm", .kind = OP_HEAVY, .generate = generate, .emits_blocks = op_always};

gnl_tensor *op_rms_norm(gnl_tensor *x, float epsilon) {
    if (!x || !op_require(x->graph, op_is_float(x), "rms_norm takes a float tensor"))
        return NULL;
    return graph_node(x->graph, &(node_desc){.op = &norm_op,
                                             .shape = tensor_shape_of(x),
                                             .batched = x->batched,
                                             .sources = {x},
                                             .parameters = &epsilon,
                                             .parameter_bytes = sizeof epsilon});
}

bool op_match_norm(const gnl_tensor *x, op_norm *norm) {
    const gnl_tensor *normed = x->op == &op_mul ? x->sources[0] : NULL;
    if (!normed || normed->op != &norm_op || !tensor_same_shape(normed, x) || x->sources[1]->shape[0] != x->shape[0] ||
        tensor_rows(x->sources[1]) != 1)
        return false;
    const gnl_tensor *involved[] = {x, x->sources[1], normed, normed->sources[0]};
    for (size_t i = 0; i < COUNT_OF(involved); i++)
        if (!op_unchanged_since(involved[i], normed->order))
            return false;
    *norm = (op_norm){normed->sources[0], x->sources[1], *(const float *)normed->parameters};
    return true;
}
