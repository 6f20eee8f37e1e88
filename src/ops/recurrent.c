// The convolution, and the gated delta net: one fused kernel for tokens by themselves, and three steps for a batch.
#include "ops/recurrent.h"

#include "base/numbers.h"
#include "ops/op.h"
#include "ops/ops.h"

enum { INPUT, CONSTANTS, STATE, INDICES, ROUTE, ALPHA, BETA };

enum { CONVOLUTION_TILE = 8, MAX_HEAD_SIZE = 256 };

typedef struct recurrent_op {
    delta_net_desc desc;
    bool apart;
} recurrent_op;

static bool is_apart(const gnl_tensor *node) {
    return ((const recurrent_op *)node->parameters)->apart;
}

static const delta_net_desc *desc_of(const gnl_tensor *node) {
    return &((const recurrent_op *)node->parameters)->desc;
}

static void bind_recurrence(kernel *k, const gnl_tensor *node, uint32_t taps) {
    kernel_read(k, "x", node->sources[INPUT]);
    kernel_read(k, "constants", node->sources[CONSTANTS]);
    kernel_write(k, "state", node->sources[STATE]);
    kernel_read(k, "indices", node->sources[INDICES]);
    kernel_read(k, "route", node->sources[ROUTE]);
    kernel_set(k, "ROWS", node->shape[1]);
    kernel_set(k, "APART", is_apart(node));
    kernel_set(k, "KEEPS", STATE_KEEPS);
    kernel_set(k, "CHANNELS", node->sources[INPUT]->shape[0]);
    kernel_set(k, "TAPS", taps);
    k->needs.state_bytes = 2.0 * sizeof(float) * node->sources[STATE]->shape[0];
}

static void generate_convolution(kernel *k, const gnl_tensor *node) {
    uint32_t threads = kernel_threads(k->caps, 64), tile = is_apart(node) ? 1 : CONVOLUTION_TILE;
    kernel_launch(k, (kernel_grid){threads, CEIL_DIV(node->shape[0] / 4, threads), tile, node->shape[1]});
    bind_recurrence(k, node, node->sources[CONSTANTS]->shape[0] / node->shape[0]);
    kernel_set(k, "TILE", tile);
    kernel_expand(k, "ops/convolve.wgsl");
    k->cost = 32.0 * node->shape[0] * node->shape[1];
}

// The threads that share a column of a head's state. It fixes the state's layout, so both kernels use it.
static uint32_t team_of(const gpu_caps *caps) {
    return caps->kind == GPU_CPU ? 1 : 4;
}

static void define_delta_rule(kernel *k, const gnl_tensor *node, uint32_t tile) {
    const delta_net_desc *desc = desc_of(node);
    delta_net_layout layout = delta_net_lay_out(*desc);
    bind_recurrence(k, node, desc->taps);
    kernel_read(k, "alpha", node->sources[ALPHA]);
    kernel_read(k, "beta", node->sources[BETA]);
    kernel_reduction(k, (kernel_team){.function = "team_sum", .value = "vec2f", .members = team_of(k->caps)});
    kernel_set(k, "TEAM", team_of(k->caps));
    kernel_set(k, "TILE", tile);
    kernel_set(k, "KEY_HEADS", desc->key_heads);
    kernel_set(k, "KEY_SIZE", desc->key_size);
    kernel_set(k, "VALUE_HEADS", desc->value_heads);
    kernel_set(k, "VALUE_SIZE", desc->value_size);
    kernel_set(k, "TILED", desc->tiled);
    kernel_set(k, "LOG_RATES", desc->log_rates);
    kernel_set(k, "NORM", layout.norm);
    kernel_set(k, "BIASES", layout.biases);
    kernel_set(k, "RATES", layout.rates);
    kernel_set(k, "MATRICES", layout.matrices);
    kernel_set_float(k, "EPSILON", desc->epsilon);
    k->cost = 16.0 * desc->key_size * node->shape[0] * node->shape[1];
}

static void generate_prefill(kernel *k, const gnl_tensor *node) {
    const delta_net_desc *desc = desc_of(node);
    uint32_t team = team_of(k->caps), threads = kernel_threads(k->caps, 32 * team), columns = threads / team;
    kernel_launch(k, (kernel_grid){threads, node->shape[0] / columns, node->shape[1], node->shape[1]});
    uint32_t token_bytes = (2 * desc->key_size + columns + 2) * 4, tile = MIN(16, threads);
    while (tile > 1 && tile * token_bytes + threads * 8 > k->caps->max_workgroup_bytes)
        tile /= 2;
    define_delta_rule(k, node, tile);
    kernel_write(k, "out", node);
    kernel_expand(k, "ops/delta_net_prefill.wgsl");
}

static void generate_decode(kernel *k, const gnl_tensor *node) {
    const delta_net_desc *desc = desc_of(node);
    uint32_t threads = kernel_threads(k->caps, MIN(desc->value_size * team_of(k->caps), 512));
    kernel_launch(k, (kernel_grid){threads, desc->value_heads, 1, node->shape[1]});
    define_delta_rule(k, node, 1);
    kernel_reduction(k, (kernel_team){.function = "head_sum", .value = "f32", .members = desc->value_size / 4});
    kernel_expand(k, "ops/delta_net_decode.wgsl");
}

static const op convolve_op = {.name = "convolve", .kind = OP_HEAVY, .generate = generate_convolution};
static const op prefill_op = {.name = "delta_net_prefill", .kind = OP_OPAQUE, .generate = generate_prefill};
static const op decode_op = {
    .name = "delta_net_decode", .kind = OP_HEAVY, .generate = generate_decode, .emits_blocks = op_always};

static bool is_plain(const gnl_tensor *x, uint32_t columns, uint32_t rows) {
    return x->type == TENSOR_F32 && x->stride[0] == 1 && x->shape[0] == columns && x->shape[1] == rows &&
           tensor_rows(x) == rows;
}

static bool fits(recurrence memory, uint32_t state_size, uint32_t rows) {
    return is_plain(memory.state, state_size, memory.state->shape[1]) && op_is_index(memory.indices, rows) &&
           memory.route->type == TENSOR_U32 &&
           tensor_span_bytes(memory.route) == (memory.apart ? rows * sizeof(uint32_t) : sizeof(state_route));
}

gnl_tensor *op_convolve(gnl_tensor *x, gnl_tensor *taps, recurrence memory) {
    if (!x || !taps || !memory.state || !memory.indices || !memory.route)
        return NULL;
    uint32_t width = x->shape[0], count = taps->shape[0] / width;
    if (!op_require(x->graph,
                    is_plain(x, width, x->shape[1]) && width % 4 == 0 && count >= 2 && count <= CONVOLUTION_MAX_TAPS &&
                        is_plain(taps, width * count, 1) && fits(memory, width * count, x->shape[1]),
                    "convolve takes a multiple of 4 columns, 2 to 8 taps for each, and a state to match"))
        return NULL;
    return graph_node(x->graph, &(node_desc){.op = &convolve_op,
                                             .shape = tensor_shape_of(x),
                                             .batched = x->batched,
                                             .sources = {x, taps, memory.state, memory.indices, memory.route},
                                             .parameters = &(recurrent_op){.apart = memory.apart},
                                             .parameter_bytes = sizeof(recurrent_op)});
}

bool delta_net_is_supported(delta_net_desc d) {
    return d.key_size && d.key_size % 16 == 0 && d.key_size <= MAX_HEAD_SIZE && d.value_size >= 32 &&
           d.value_size <= MAX_HEAD_SIZE && power_of_two_above(d.value_size) == d.value_size && d.key_heads &&
           d.value_heads && d.value_heads <= 1024 && d.value_heads % d.key_heads == 0 && d.taps >= 2 &&
           d.taps <= CONVOLUTION_MAX_TAPS;
}

delta_net_layout delta_net_lay_out(delta_net_desc d) {
    delta_net_layout layout = {.channels = 2 * d.key_heads * d.key_size + d.value_heads * d.value_size};
    layout.norm = layout.matrices = layout.channels * d.taps;
    layout.biases = layout.norm + d.value_size;
    layout.rates = layout.biases + d.value_heads;
    layout.constant_count = ROUND_UP(layout.rates + d.value_heads, 4);
    layout.state_size = layout.matrices + d.value_heads * d.key_size * d.value_size;
    return layout;
}

gnl_tensor *op_delta_net(gnl_tensor *x, gnl_tensor *alpha, gnl_tensor *beta, gnl_tensor *constants, recurrence memory,
                         delta_net_desc desc) {
    if (!x || !alpha || !beta || !constants || !memory.state || !memory.indices || !memory.route)
        return NULL;
    delta_net_layout layout = delta_net_lay_out(desc);
    uint32_t rows = x->shape[1];
    if (!op_require(x->graph,
                    delta_net_is_supported(desc) && is_plain(x, layout.channels, rows) &&
                        is_plain(alpha, desc.value_heads, rows) && is_plain(beta, desc.value_heads, rows) &&
                        is_plain(constants, layout.constant_count, 1) && fits(memory, layout.state_size, rows),
                    "delta_net takes the sizes and tensors that ops/recurrent.h describes"))
        return NULL;
    node_desc node = {.op = &decode_op,
                      .shape = SHAPE(desc.value_heads * desc.value_size, rows),
                      .batched = x->batched,
                      .sources = {x, constants, memory.state, memory.indices, memory.route, alpha, beta},
                      .parameters = &(recurrent_op){desc, memory.apart},
                      .parameter_bytes = sizeof(recurrent_op)};
    if (rows == 1 || memory.apart)
        return graph_node(x->graph, &node);

    memory.state = gnl_slice(memory.state, 0, 0, layout.matrices);
    node.op = &prefill_op;
    node.sources[INPUT] = gnl_silu(op_convolve(x, gnl_slice(constants, 0, 0, layout.norm), memory));
    gnl_tensor *normed = op_head_norm(graph_node(x->graph, &node), desc.value_size, desc.epsilon);
    return gnl_mul(normed, gnl_slice(constants, 0, layout.norm, desc.value_size));
}
