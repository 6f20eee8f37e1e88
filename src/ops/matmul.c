// Chooses the kernel and its shape for a product with a weight matrix.
#include "base/numbers.h"
#include "ops/cores.h"
#include "ops/ops.h"
#include "ops/product.h"

enum { MATVEC_MAX_TOKENS = 4 };

// Shapes chosen on an H200.
enum {
    MATVEC_THREADS = 128,
    WIDE_THREADS = 256,
    ENOUGH_THREADS = 131072,
    IN_FLIGHT = 2,
    NORM_MAX_ROWS = 24576,
    ENOUGH_TILES = 120,
};

enum { WEIGHTS, INPUT, NORM_WEIGHT };

// The input is then the norm's own: see ops/matvec_norm.wgsl.
static bool is_normed(const gnl_tensor *node) {
    return node->sources[NORM_WEIGHT] && op_is_float(node->sources[NORM_WEIGHT]);
}

// What leads a product to its experts comes last. NULL for a plain matrix.
static const gnl_tensor *table_of(const gnl_tensor *node) {
    return node->sources[NORM_WEIGHT + is_normed(node)];
}

static bool is_packed(const gnl_tensor *node) {
    return node->sources[INPUT]->type == TENSOR_Q8 || is_normed(node);
}

static uint32_t pieces_of(const gnl_tensor *node) {
    return node->sources[INPUT]->shape[0] / quant_piece_values(node->sources[WEIGHTS]->format);
}

// A team of threads shares the pieces of four rows.
typedef struct matvec_shape {
    uint32_t threads, team;
} matvec_shape;

static matvec_shape choose_matvec(const kernel *k, const gnl_tensor *node) {
    if (k->caps->kind == GPU_CPU)
        return (matvec_shape){kernel_threads(k->caps, 32), 1}; // barriers are slow there
    uint32_t pieces = pieces_of(node), useful = power_of_two_above(pieces);
    // Eight teams make a block of 32 results, or share the cost of a norm.
    if (k->whole_blocks || is_normed(node)) {
        uint32_t threads = kernel_threads(k->caps, WIDE_THREADS);
        return (matvec_shape){threads, MAX(MIN(threads / 8, useful), 1)};
    }
    // Small teams reduce faster, so they grow only until the GPU has enough threads.
    uint32_t threads = kernel_threads(k->caps, MATVEC_THREADS), team = MAX(MIN(MIN(32, threads), useful), 1);
    while (team < threads && team * 2 <= pieces && (uint64_t)team * node->shape[0] / 4 < ENOUGH_THREADS)
        team *= 2;
    return (matvec_shape){threads, team};
}

// The pieces of each row that a thread loads before it uses any. Float activations leave no registers for more.
static uint32_t pieces_in_flight(const kernel *k, const gnl_tensor *node, uint32_t team) {
    bool wide_input = tensor_rows(node) > 1 || (node->sources[WEIGHTS]->format->integer && !is_packed(node));
    bool busy = k->twin || (is_packed(node) && team > 32); // enough loads are under way already
    return k->caps->kind == GPU_CPU || wide_input || busy ? 1 : IN_FLIGHT;
}

static void generate_matvec(kernel *k, const gnl_tensor *node) {
    matvec_shape shape = choose_matvec(k, node);
    uint32_t tokens = MIN(tensor_rows(node), table_of(node) ? 1 : MATVEC_MAX_TOKENS);
    uint32_t threads = shape.threads, team = shape.team;
    uint32_t in_flight = pieces_in_flight(k, node, team);
    uint32_t steps = CEIL_DIV(pieces_of(node), team);
    uint32_t rows = MAX(threads / team, 1) * 4;
    kernel_launch(k, (kernel_grid){threads, CEIL_DIV(node->shape[0], rows), tokens, tensor_rows(node)});
    kernel_reduction(k, (kernel_team){.function = "team_sum", .value = "vec4f", .members = team});
    if (is_normed(node)) {
        kernel_reduction(k, (kernel_team){.function = "input_max", .value = "f32", .members = 8, .maximum = true});
        kernel_reduction(k, (kernel_team){.function = "input_sum", .value = "f32", .members = threads});
        kernel_read(k, "norm_weight", node->sources[NORM_WEIGHT]);
        kernel_set_float(k, "EPSILON", ((const product *)node->parameters)->epsilon);
    }
    kernel_set(k, "TEAM", team);
    kernel_set(k, "TOKENS", tokens);
    kernel_set(k, "UNROLL", CEIL_DIV(steps, CEIL_DIV(steps, in_flight)));
    kernel_set(k, "WHOLE_BLOCKS", k->whole_blocks);
    kernel_expand(k, "ops/matvec.wgsl");
    k->name = is_normed(node) ? "norm+matvec" : "matvec";
    k->cost *= 4.0 / tokens; // bound by memory
}

// A workgroup of `across` by `down` threads. Each has 4 rows of `quads` weight quads for `tokens` tokens.
typedef struct tile {
    uint32_t across, down, quads, tokens;
    uint32_t depth; // pieces staged at a time
} tile;

static uint32_t tile_shared_bytes(const gnl_tensor *node, tile t) {
    const quant_format *format = node->sources[WEIGHTS]->format;
    uint32_t rows = t.across * t.quads * 4, tokens = t.down * t.tokens, padding = 8;
    uint32_t scales = 1 + format->half_scales + format->offsets;
    uint32_t piece_bytes = is_packed(node) ? 32 + 4 * scales : 4 * quant_piece_values(format);
    uint32_t reduction = t.across * t.down * 4;
    return (rows + tokens + 2 * padding) * t.depth * piece_bytes + reduction;
}

// The largest tile that the device allows and that leaves enough workgroups to fill it.
static tile choose_tile(const kernel *k, const gnl_tensor *node) {
    static const tile tiles[] = {
        {16, 16, 2, 8, 4}, {16, 8, 2, 8, 4}, {8, 16, 2, 4, 4}, {8, 16, 2, 2, 4}, {8, 8, 2, 2, 4}};
    uint32_t rows = node->shape[0] * (k->twin ? 2 : 1), tokens = tensor_rows(node);
    uint32_t routed_tokens = ((const product *)node->parameters)->tile_tokens;
    tile chosen = tiles[0];
    // Bytes need so little shared memory that 64 x 64 tiles, which leave registers for more threads, are the fastest.
    for (size_t i = is_packed(node) && !routed_tokens ? 2 : 0; i < COUNT_OF(tiles); i++) {
        chosen = routed_tokens ? (tile){tiles[i].across, 8, 2, routed_tokens / 8, 4} : tiles[i];
        while (chosen.depth > 1 && tile_shared_bytes(node, chosen) > k->caps->max_workgroup_bytes)
            chosen.depth /= 2;
        uint32_t tile_tokens = chosen.down * chosen.tokens;
        uint32_t groups = CEIL_DIV(rows, chosen.across * chosen.quads * 4) * CEIL_DIV(tokens, tile_tokens);
        if (chosen.across * chosen.down <= k->caps->max_threads && tile_tokens <= MAX(tokens, 32) &&
            tile_shared_bytes(node, chosen) <= k->caps->max_workgroup_bytes && groups >= ENOUGH_TILES)
            break;
    }
    return chosen;
}

static void generate_tiled(kernel *k, const gnl_tensor *node) {
    tile t = choose_tile(k, node);
    uint32_t quads = t.quads / (k->twin ? 2 : 1);
    kernel_launch(k, (kernel_grid){t.across * t.down, CEIL_DIV(node->shape[0], t.across * quads * 4), t.down * t.tokens,
                                   tensor_rows(node)});
    if (table_of(node)) // any tile may be needed, however few the tokens
        product_launch_tiles(k, node, t.across * quads * 4);
    kernel_set(k, "ACROSS", t.across);
    kernel_set(k, "DOWN", t.down);
    kernel_set(k, "QUADS", quads);
    kernel_set(k, "TOKENS", t.tokens);
    kernel_set(k, "DEPTH", t.depth);
    kernel_expand(k, "ops/matmul.wgsl");
}

bool product_is_tiled(const gnl_tensor *x) {
    return tensor_rows(x) > 2 * MATVEC_MAX_TOKENS && x->graph->caps.kind != GPU_CPU;
}

static void generate(kernel *k, const gnl_tensor *node) {
    const gnl_tensor *x = node->sources[INPUT];
    op_weights(k, node->sources[WEIGHTS], k->twin ? k->twin->sources[WEIGHTS] : NULL);
    kernel_read(k, "x", x);
    kernel_set(k, "PACKED", is_packed(node));
    kernel_set(k, "NORMED", is_normed(node));
    kernel_pass(k, "X_ROWS", tensor_rows(x));
    kernel_set(k, "X_ROW_VECTORS", (int64_t)tensor_q8_row_bytes(x->shape[0]) / 16);
    kernel_set(k, "PIECES", pieces_of(node));
    kernel_expand(k, "ops/activations.wgsl");
    k->cost = (double)x->shape[0] * node->shape[0] * tensor_rows(node) * (k->twin ? 2 : 1);
    product_route(k, node, table_of(node));
    if (product_is_tiled(node))
        generate_tiled(k, node);
    else
        generate_matvec(k, node);
}

static bool emits_blocks(const gnl_tensor *node) {
    return node->graph->caps.kind != GPU_CPU;
}

static bool can_pair(const gnl_tensor *node, const gnl_tensor *twin) {
    return node->sources[INPUT] == twin->sources[INPUT] && node->sources[NORM_WEIGHT] == twin->sources[NORM_WEIGHT] &&
           table_of(node) == table_of(twin) &&
           ((const product *)node->parameters)->epsilon == ((const product *)twin->parameters)->epsilon &&
           node->sources[WEIGHTS]->format == twin->sources[WEIGHTS]->format && tensor_same_shape(node, twin);
}

static const op matmul_op = {
    .name = "matmul", .kind = OP_HEAVY, .generate = generate, .emits_blocks = emits_blocks, .can_pair = can_pair};

// Every workgroup repeats the norm, which pays only while they are few.
static bool can_hold_norm(uint32_t columns, const gnl_tensor *x) {
    return tensor_rows(x) == 1 && columns <= NORM_MAX_ROWS && x->shape[0] <= 8192;
}

gnl_tensor *gnl_matmul(gnl_tensor *weights, gnl_tensor *x) {
    if (!weights || !x ||
        !op_require(x->graph,
                    weights->type == TENSOR_WEIGHTS && tensor_rows(weights) == weights->shape[1] && op_is_float(x) &&
                        weights->shape[0] == x->shape[0],
                    "matmul takes a weight matrix and a float tensor of the same width"))
        return NULL;
    return product_node(weights, x, NULL, weights->shape[1], (product){0});
}

gnl_tensor *product_node(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *table, uint32_t columns, product desc) {
    if (cores_suit_product(weights, x, desc))
        return cores_product(weights, x, table, columns, desc);
    const gpu_caps *caps = &x->graph->caps;
    tensor_shape shape = tensor_shape_of(x);
    shape.sizes[0] = columns;
    bool packed = weights->format->integer && caps->packed_dot && caps->kind != GPU_CPU;
    op_norm norm = {0};
    node_desc node = {.op = &matmul_op,
                      .shape = shape,
                      .batched = x->batched,
                      .sources = {weights, x, table},
                      .parameters = &desc,
                      .parameter_bytes = sizeof desc};
    if (packed && can_hold_norm(columns, x) && op_match_norm(x, &norm)) {
        node.sources[INPUT] = norm.input;
        node.sources[NORM_WEIGHT] = norm.weight;
        node.sources[NORM_WEIGHT + 1] = table;
        desc.epsilon = norm.epsilon;
    } else if (packed) {
        node.sources[INPUT] = gnl_quantize(x);
    }
    return graph_node(x->graph, &node);
}
