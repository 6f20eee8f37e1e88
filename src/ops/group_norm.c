// Norms of the groups of columns in a row: an RMS norm of each head, or a layer norm of the whole.
#include "base/numbers.h"
#include "ops/op.h"
#include "ops/ops.h"

typedef struct group_norm {
    uint32_t size;
    float epsilon;
    bool centered;
} group_norm;

static void generate(kernel *k, const gnl_tensor *node) {
    const group_norm *norm = node->parameters;
    bool cpu = k->caps->kind == GPU_CPU; // barriers are slow there
    uint32_t team = cpu ? 1 : kernel_threads(k->caps, MIN(power_of_two_above(norm->size / 4), 256));
    uint32_t threads = kernel_threads(k->caps, cpu ? 8 : MAX(team, 64)), groups = node->shape[0] / norm->size;
    uint32_t teams = threads / team, rows_per_tile = MAX(teams / groups, 1);
    kernel_launch(k, (kernel_grid){threads, CEIL_DIV(groups, teams), rows_per_tile, tensor_rows(node)});
    kernel_reduction(k, (kernel_team){.function = "group_sum", .value = "f32", .members = team});
    kernel_read(k, "x", node->sources[0]);
    kernel_set(k, "TEAM", team);
    kernel_set(k, "SIZE", norm->size);
    kernel_set(k, "ROW_GROUPS", groups);
    kernel_set(k, "TILE_ROWS", rows_per_tile);
    kernel_set(k, "X_ROWS", tensor_rows(node));
    kernel_set(k, "CENTERED", norm->centered);
    kernel_set_float(k, "EPSILON", norm->epsilon);
    kernel_expand(k, "ops/group_norm.wgsl");
    k->cost = 16.0 * node->shape[0] * tensor_rows(node);
}

static bool emits_blocks(const gnl_tensor *node) {
    return node->graph->caps.kind != GPU_CPU && ((const group_norm *)node->parameters)->size % 32 == 0;
}

static const op head_op = {.name = "head_norm", .kind = OP_HEAVY, .generate = generate, .emits_blocks = emits_blocks};
static const op layer_op = {.name = "layer_norm", .kind = OP_HEAVY, .generate = generate, .emits_blocks = emits_blocks};

static gnl_tensor *normalize(gnl_tensor *x, group_norm norm) {
    if (!op_require(x->graph, op_is_float(x) && norm.size && norm.size % 4 == 0 && x->shape[0] % norm.size == 0,
                    "a norm takes float rows of whole groups, whose size is a multiple of 4"))
        return NULL;
    return graph_node(x->graph, &(node_desc){.op = norm.centered ? &layer_op : &head_op,
                                             .shape = tensor_shape_of(x),
                                             .batched = x->batched,
                                             .sources = {x},
                                             .parameters = &norm,
                                             .parameter_bytes = sizeof norm});
}

gnl_tensor *op_head_norm(gnl_tensor *x, uint32_t head_size, float epsilon) {
    return x ? normalize(x, (group_norm){head_size, epsilon, false}) : NULL;
}

gnl_tensor *op_layer_norm(gnl_tensor *x, float epsilon) {
    return x ? normalize(x, (group_norm){x->shape[0], epsilon, true}) : NULL;
}
