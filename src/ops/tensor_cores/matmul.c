// Chooses the shape of a product on tensor cores.
#include "base/numbers.h"
#include "ops/tensor_cores/kernels.h"

enum { WEIGHTS, INPUT, TABLE };

enum {
    MOST_SPLITS = 16,
    // Below these, the kernels that keep weights in registers are faster.
    FEWEST_TOKENS = 9,
    FEWEST_BESIDE_PACKED_DOTS = 17,
};

typedef product_tile tile;

const product_tile product_tiles[PRODUCT_TILES] = {{128, 128, 2, 2}, {128, 128, 2, 4}, {64, 128, 1, 4}, {32, 128, 1, 4},
                                                   {16, 128, 1, 4},  {64, 64, 2, 2},   {32, 64, 1, 2},  {16, 64, 1, 2},
                                                   {16, 32, 2, 2},   {16, 32, 1, 2}};

typedef struct tensor_core_product {
    product desc;    // first, for ops/experts.c
    uint32_t splits; // workgroups that share a tile's columns
} tensor_core_product;

static uint32_t threads_of(const gpu_caps *caps, tile t) {
    return t.down * t.across * caps->matrices.most_lanes;
}

// How many a thread can keep in registers, beside the weights on their way and Dawn's checks.
static uint32_t most_sums(const gpu_matrices *matrices, const quant_format *format) {
    if (matrices->most_lanes < 16)
        return 16; // a software adapter, which would take long to compile more
    return matrices->m == 16 && matrices->dialect == MATRICES_WGPU && format != &quant_f32 ? 128 : 64;
}

bool tensor_cores_fit_product(const gpu_caps *caps, const quant_format *format, tile t) {
    const gpu_matrices *m = &caps->matrices;
    uint32_t teams = t.down * t.across, staged = (t.rows + t.tokens) * (PRODUCT_STEP / 8 + 1),
             spilled = teams * m->m * m->n / 4;
    return threads_of(caps, t) <= caps->max_threads && (staged + spilled + 1) * 16 <= caps->max_workgroup_bytes &&
           t.tokens * t.rows <= most_sums(m, format) * teams * m->fewest_lanes && t.tokens >= t.down * m->m &&
           t.rows >= 2 * t.across * m->n;
}

static uint64_t count_tiles(tile t, uint64_t rows, uint32_t tokens) {
    return CEIL_DIV(rows, t.rows) * CEIL_DIV(tokens, t.tokens);
}

// The largest that fits, and of which there are enough to fill the device. It has no tokens if none fits.
static tile choose_tile(const gnl_tensor *weights, uint64_t rows, uint32_t tokens, const product *desc) {
    const gpu_caps *caps = &weights->graph->caps;
    uint32_t most_tokens = desc->chosen ? desc->tile_tokens : MAX(power_of_two_above(tokens), 16);
    tile chosen = {0};
    for (const tile *t = product_tiles; t < product_tiles + PRODUCT_TILES; t++) {
        bool suits = desc->chosen ? t->tokens == most_tokens : t->tokens <= most_tokens;
        bool smaller = !chosen.tokens || (t->rows < chosen.rows && t->rows >= 64);
        if (!suits || !smaller || !tensor_cores_fit_product(caps, weights->format, *t))
            continue;
        chosen = *t;
        if (desc->chosen || count_tiles(chosen, rows, tokens) >= gpu_tuned(caps, KNOB_ENOUGH_GROUPS))
            break;
    }
    return chosen;
}

// A GPU is best filled with two workgroups to a processor. Smaller tiles would read their operands more often, so
// workgroups rather share a tile's columns.
static uint32_t choose_splits(const gnl_tensor *weights, uint32_t tokens) {
    uint32_t columns = weights->shape[0], rows = weights->shape[1], steps = CEIL_DIV(columns, PRODUCT_STEP), best = 1;
    tile largest = choose_tile(weights, UINT32_MAX, tokens, &(product){0});
    uint64_t tiles = count_tiles(largest, rows, tokens), enough = gpu_tuned(&weights->graph->caps, KNOB_ENOUGH_GROUPS);
    // A matrix that widens this much may be a gate or its twin, which splits would part.
    if (rows % 4 || (2 * (uint64_t)rows >= 5 * (uint64_t)columns && 2 * tiles >= enough))
        return 1;
    uint32_t fewest_steps = MAX(largest.tokens / 8, 4); // or adding up would cost more than it gains
    for (uint32_t splits = 2; splits <= MOST_SPLITS && tiles * splits <= enough * 22 / 10; splits++)
        best = steps % splits == 0 && steps / splits >= fewest_steps ? splits : best;
    return best;
}

void tensor_cores_expand_product(kernel *k, tile t, const char *operands, const char *find_tile) {
    wgsl_set_string(&k->values, "OPERANDS", operands);
    wgsl_set_string(&k->values, "FIND_TILE", find_tile);
    kernel_set(k, "ACROSS", t.across);
    kernel_set(k, "DOWN", t.down);
    kernel_set(k, "LEFTS", t.tokens / t.down / k->caps->matrices.m);
    kernel_set(k, "RIGHTS", t.rows / t.across / k->caps->matrices.n);
    kernel_set(k, "STEP", PRODUCT_STEP);
    kernel_expand(k, "ops/tensor_cores/matmul.wgsl");
}

static void generate(kernel *k, const gnl_tensor *node) {
    const gnl_tensor *weights = node->sources[WEIGHTS], *x = node->sources[INPUT], *table = node->sources[TABLE];
    const tensor_core_product *p = node->parameters;
    uint32_t matrices = k->twin ? 2 : 1, tokens = tensor_rows(node), rows = node->shape[0] / p->splits;
    uint32_t columns = weights->shape[0] * (p->desc.slotted ? p->desc.chosen : 1);
    tile t = choose_tile(weights, (uint64_t)node->shape[0] * matrices, tokens, &p->desc);
    uint32_t groups = CEIL_DIV(rows, t.rows / matrices) * p->splits;
    kernel_launch(k, (kernel_grid){threads_of(k->caps, t), groups, t.tokens, tokens});
    tensor_cores_define(k, t.down * t.across);
    kernel_set(k, "WIDE_WEIGHTS", !weights->format->integer);
    op_weights(k, weights, k->twin ? k->twin->sources[WEIGHTS] : NULL);
    k->cost = (double)columns * rows * tokens * matrices / TENSOR_CORE_GAIN;
    product_route(k, node, table);
    if (table)
        product_launch_tiles(k, node, t.rows / matrices);

    kernel_read(k, "x", x);
    kernel_pass(k, "X_ROWS", tokens);
    kernel_set(k, "X_ROW_WORDS", x->shape[0]);
    kernel_set(k, "X_SCALE_WORD", columns / 2);
    kernel_set(k, "SPLITS", p->splits);
    tensor_cores_expand_product(k, t, "ops/tensor_cores/matmul_weights.wgsl",
                                "ops/tensor_cores/matmul_weights_tile.wgsl");
}

static void generate_sum(kernel *k, const gnl_tensor *node) {
    kernel_launch_quads(k, tensor_shape_of(node), 128);
    kernel_read(k, "x", node->sources[0]);
    kernel_pass(k, "X_ROWS", tensor_rows(node));
    kernel_set(k, "SPLITS", node->sources[0]->shape[0] / node->shape[0]);
    kernel_expand(k, "ops/sum_splits.wgsl");
}

static bool can_pair(const gnl_tensor *node, const gnl_tensor *twin) {
    return node->sources[INPUT] == twin->sources[INPUT] && node->sources[TABLE] == twin->sources[TABLE] &&
           node->sources[WEIGHTS]->format == twin->sources[WEIGHTS]->format && tensor_same_shape(node, twin);
}

static const op product_op = {
    .name = "matmul_tensor_cores", .kind = OP_HEAVY, .generate = generate, .can_pair = can_pair};
static const op sum_op = {.name = "sum_splits", .kind = OP_HEAVY, .generate = generate_sum};

// F32 weights keep their precision: a router's would choose other experts without it.
bool tensor_cores_suit_product(const gnl_tensor *weights, const gnl_tensor *x, product desc) {
    const gpu_caps *caps = &x->graph->caps;
    uint32_t fewest = weights->format->integer && caps->packed_dot ? FEWEST_BESIDE_PACKED_DOTS : FEWEST_TOKENS;
    return gpu_uses_tensor_cores(caps) && weights->format != &quant_f32 &&
           (desc.chosen ? desc.tile_tokens >= 16 : tensor_rows(x) >= fewest) &&
           choose_tile(weights, weights->shape[1], tensor_rows(x), &desc).tokens;
}

gnl_tensor *tensor_cores_product(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *table, uint32_t columns,
                                 product desc) {
    gnl_tensor *choices = table && desc.slotted ? table->sources[0] : NULL;
    tensor_core_product p = {desc, table ? 1 : choose_splits(weights, tensor_rows(x))};
    node_desc node = {.op = &product_op,
                      .shape = tensor_shape_of(x),
                      .batched = x->batched,
                      .sources = {weights, scaled_halves(x, choices), table},
                      .parameters = &p,
                      .parameter_bytes = sizeof p};
    node.shape.sizes[0] = columns * p.splits;
    gnl_tensor *result = node.sources[INPUT] ? graph_node(x->graph, &node) : NULL;
    if (!result || p.splits == 1)
        return result;
    node = (node_desc){.op = &sum_op, .shape = node.shape, .batched = x->batched, .sources = {result}};
    node.shape.sizes[0] = columns;
    return graph_node(x->graph, &node);
}
