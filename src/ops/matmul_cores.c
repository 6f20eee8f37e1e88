// Chooses the shape of a product on tensor cores.
#include "base/numbers.h"
#include "ops/cores.h"

enum { WEIGHTS, INPUT, TABLE };

enum { DEPTH = 2 }; // pieces staged at a time

// A workgroup's teams stand `across` by `down`, and share `rows` weight rows, of both matrices if there are two.
typedef struct tile {
    uint32_t tokens, rows, down, across;
} tile;

static uint32_t threads_of(const gpu_caps *caps, tile t) {
    return t.down * t.across * caps->matrices.most_lanes;
}

static bool fits(const gpu_caps *caps, tile t) {
    uint32_t operands = (t.rows + t.tokens) * (DEPTH * 4 + 1), sums = t.down * caps->matrices.m * (t.rows / 4 + 1);
    uint32_t threads = threads_of(caps, t), reduction = threads * 4 + 16;
    return threads <= caps->max_threads && MAX(operands, sums) * 16 + reduction <= caps->max_workgroup_bytes;
}

// The largest that fits and leaves enough workgroups to fill the device. It has no tokens if none fits.
static tile choose_tile(const gpu_caps *caps, uint32_t rows, uint32_t tokens, uint32_t routed_tokens) {
    static const tile tiles[] = {{128, 128, 2, 4}, {128, 64, 4, 2}, {64, 64, 2, 2}, {32, 64, 2, 2}};
    static const tile routed_tiles[] = {{0, 128, 1, 4}, {0, 64, 1, 4}};
    tile chosen = {0};
    for (size_t i = 0; i < (routed_tokens ? COUNT_OF(routed_tiles) : COUNT_OF(tiles)); i++) {
        tile t = routed_tokens ? routed_tiles[i] : tiles[i];
        t.tokens += routed_tokens;
        if (!fits(caps, t))
            continue;
        chosen = t;
        if (t.tokens <= MAX(tokens, 32) &&
            (uint64_t)CEIL_DIV(rows, t.rows) * CEIL_DIV(tokens, t.tokens) >= gpu_tuned(caps, KNOB_ENOUGH_GROUPS))
            break;
    }
    return chosen;
}

static void generate(kernel *k, const gnl_tensor *node) {
    const gnl_tensor *weights = node->sources[WEIGHTS], *x = node->sources[INPUT], *table = node->sources[TABLE];
    const product *desc = node->parameters;
    uint32_t matrices = k->twin ? 2 : 1, tokens = tensor_rows(node);
    uint32_t columns = weights->shape[0] * (desc->slotted ? desc->chosen : 1);
    tile t = choose_tile(k->caps, node->shape[0] * matrices, tokens, desc->tile_tokens);
    op_weights(k, weights, k->twin ? k->twin->sources[WEIGHTS] : NULL);
    k->cost = (double)columns * node->shape[0] * tokens * matrices;
    product_route(k, node, table);
    kernel_launch(k,
                  (kernel_grid){threads_of(k->caps, t), CEIL_DIV(node->shape[0], t.rows / matrices), t.tokens, tokens});
    if (table)
        product_launch_tiles(k, node, t.rows / matrices);

    kernel_read(k, "x", x);
    kernel_set(k, "X_ROWS", tokens);
    kernel_set(k, "X_ROW_WORDS", x->shape[0]);
    kernel_set(k, "X_SCALE_WORD", columns / 2);
    kernel_expand(k, "ops/scaled_halves_read.wgsl");

    cores_define(k, t.down * t.across);
    kernel_set(k, "ACROSS", t.across);
    kernel_set(k, "DOWN", t.down);
    kernel_set(k, "LEFTS", t.tokens / t.down / k->caps->matrices.m);
    kernel_set(k, "RIGHTS", t.rows / t.across / k->caps->matrices.n);
    kernel_set(k, "DEPTH", DEPTH);
    kernel_expand(k, "ops/matmul_cores.wgsl");
}

static bool can_pair(const gnl_tensor *node, const gnl_tensor *twin) {
    return node->sources[INPUT] == twin->sources[INPUT] && node->sources[TABLE] == twin->sources[TABLE] &&
           node->sources[WEIGHTS]->format == twin->sources[WEIGHTS]->format && tensor_same_shape(node, twin);
}

static const op product_op = {
    .name = "matmul_cores", .kind = OP_HEAVY, .generate = generate, .emits_blocks = op_always, .can_pair = can_pair};

// Float weights keep their f32 arithmetic.
bool cores_suit_product(const gnl_tensor *weights, const gnl_tensor *x, product desc) {
    const gpu_caps *caps = &x->graph->caps;
    return caps->matrices.m && weights->format->integer && product_is_tiled(x) &&
           choose_tile(caps, weights->shape[1], tensor_rows(x), desc.tile_tokens).tokens;
}

gnl_tensor *cores_product(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *table, uint32_t columns, product desc) {
    node_desc node = {.op = &product_op,
                      .shape = tensor_shape_of(x),
                      .batched = x->batched,
                      .sources = {weights, scaled_halves(x), table},
                      .parameters = &desc,
                      .parameter_bytes = sizeof desc};
    node.shape.sizes[0] = columns;
    return node.sources[INPUT] ? graph_node(x->graph, &node) : NULL;
}
