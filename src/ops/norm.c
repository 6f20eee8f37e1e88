// Layer, RMS and L2 norms, of whole rows or of each head in a row.
#include "base/numbers.h"
#include "ops/op.h"
#include "ops/ops.h"

enum { MOST_OWN_QUADS = 4 };

typedef struct group_norm {
    gnl_norm_kind kind;
    uint32_t size;
    float epsilon;
} group_norm;

static uint32_t choose_team(const kernel *k, uint32_t quads, uint64_t groups) {
    if (k->caps->kind == GPU_CPU) // barriers are slow there
        return MIN(MAX(power_of_two_above(quads / 1024), k->whole_blocks ? 8 : 1), 256);
    // A few groups are a matter of latency, so they get every thread that they can use.
    if (groups <= gpu_tuned(k->caps, KNOB_ENOUGH_GROUPS))
        return MIN(power_of_two_above(quads), 512);
    // A team that fits a subgroup needs no barrier.
    uint32_t small = MIN(power_of_two_above(quads), 32);
    return MIN(MAX(power_of_two_above(CEIL_DIV(quads, MOST_OWN_QUADS)), small), 256);
}

static void generate(kernel *k, const gnl_tensor *node) {
    const group_norm *norm = node->parameters;
    uint32_t quads = (norm->size - 1) / 4 + 1, groups = node->shape[0] / norm->size, rows = tensor_rows(node);
    uint32_t team = kernel_threads(k->caps, choose_team(k, quads, (uint64_t)groups * rows));
    uint32_t threads = kernel_threads(k->caps, MAX(team, k->caps->kind == GPU_CPU ? 8 : 64));
    uint32_t teams = threads / team, rows_per_tile = MAX(teams / groups, 1), own_quads = CEIL_DIV(quads, team);
    kernel_launch(k, (kernel_grid){threads, CEIL_DIV(groups, teams), rows_per_tile, rows});
    kernel_reduction(k, (kernel_team){.function = "team_sum", .value = "f32", .members = team});
    kernel_read(k, "x", node->sources[0]);
    kernel_set(k, "TEAM", team);
    kernel_set(k, "OWN_QUADS", own_quads <= MOST_OWN_QUADS ? own_quads : 0);
    kernel_set(k, "ROW_GROUPS", groups);
    kernel_set(k, "TILE_ROWS", rows_per_tile);
    kernel_set(k, "CENTERED", norm->kind == GNL_NORM_LAYER);
    kernel_set(k, "BY_LENGTH", norm->kind == GNL_NORM_L2);
    kernel_pass(k, "SIZE", norm->size);
    kernel_pass(k, "X_ROWS", rows);
    kernel_pass_float(k, "EPSILON", norm->epsilon);
    kernel_expand(k, "ops/norm.wgsl");
    k->cost = 16.0 * node->shape[0] * rows;
}

static bool emits_blocks(const gnl_tensor *node) {
    return ((const group_norm *)node->parameters)->size % 32 == 0;
}

// Products look for the first, which they can absorb.
static const op rms_op = {.name = "rms_norm", .kind = OP_HEAVY, .generate = generate, .emits_blocks = emits_blocks};
static const op norm_op = {.name = "norm", .kind = OP_HEAVY, .generate = generate, .emits_blocks = emits_blocks};

static gnl_tensor *normalize(gnl_tensor *x, const op *as, group_norm norm) {
    if (!op_require(x->graph, op_is_float(x), "a norm takes a float tensor"))
        return NULL;
    return graph_node(x->graph, &(node_desc){.op = as,
                                             .shape = tensor_shape_of(x),
                                             .batched = x->batched,
                                             .sources = {x},
                                             .parameters = &norm,
                                             .parameter_bytes = sizeof norm});
}

gnl_tensor *op_row_norm(gnl_tensor *x, gnl_norm_kind kind, float epsilon) {
    return x ? normalize(x, &norm_op, (group_norm){kind, x->shape[0], epsilon}) : NULL;
}

gnl_tensor *op_rms_norm(gnl_tensor *x, float epsilon) {
    return x ? normalize(x, &rms_op, (group_norm){GNL_NORM_RMS, x->shape[0], epsilon}) : NULL;
}

gnl_tensor *op_head_norm(gnl_tensor *x, uint32_t head_size, float epsilon) {
    if (!x || !op_require(x->graph, head_size && head_size % 4 == 0 && x->shape[0] % head_size == 0,
                          "a norm of heads takes rows of whole heads, whose size is a multiple of 4"))
        return NULL;
    return normalize(x, &norm_op, (group_norm){GNL_NORM_RMS, head_size, epsilon});
}

bool op_match_norm(const gnl_tensor *x, op_norm *norm) {
    const gnl_tensor *normed = x->op == &op_mul ? x->sources[0] : NULL;
    if (!normed || normed->op != &rms_op || !tensor_same_shape(normed, x) || x->sources[1]->shape[0] != x->shape[0] ||
        tensor_rows(x->sources[1]) != 1)
        return false;
    const gnl_tensor *involved[] = {x, x->sources[1], normed, normed->sources[0]};
    for (size_t i = 0; i < COUNT_OF(involved); i++)
        if (!op_unchanged_since(involved[i], normed->order))
            return false;
    *norm = (op_norm){normed->sources[0], x->sources[1], ((const group_norm *)normed->parameters)->epsilon};
    return true;
}
