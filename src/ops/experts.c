#include "ops/experts.h"

#include "base/numbers.h"
#include "ops/product.h"

static void read_choices(kernel *k, const gnl_tensor *choices, bool linked) {
    (linked ? op_read : kernel_read)(k, "choices", choices);
    kernel_set(k, "CHOSEN", choices->shape[0] / 2);
}

static void generate_route(kernel *k, const gnl_tensor *node) {
    const routing_desc *desc = node->parameters;
    uint32_t experts = node->sources[0]->shape[0];
    uint32_t wanted = k->caps->kind == GPU_CPU ? 8 : MIN(MAX(power_of_two_above(experts), 32), 256);
    kernel_launch(k, (kernel_grid){kernel_threads(k->caps, wanted), 1, 1, node->shape[1]});
    kernel_read(k, "logits", node->sources[0]);
    if (node->sources[1])
        kernel_read(k, "scales", node->sources[1]);
    kernel_write(k, "choices", node);
    kernel_set(k, "SCALED", node->sources[1] != NULL);
    kernel_set(k, "EXPERTS", experts);
    kernel_set(k, "CHOSEN", desc->chosen);
    kernel_set(k, "NORMALIZED", desc->normalized);
    kernel_set(k, "FIRST", desc->first);
    kernel_set(k, "COUNT", desc->count);
    kernel_expand(k, "ops/experts_route.wgsl");
    k->cost = 4.0 * experts * experts * node->shape[1];
}

static void generate_sort(kernel *k, const gnl_tensor *node) {
    const routing *route = node->parameters;
    kernel_launch(k, (kernel_grid){kernel_threads(k->caps, 512), 1, 1, 1});
    read_choices(k, node->sources[0], false);
    kernel_read(k, "indices", node->sources[1]);
    kernel_write(k, "tiles", node);
    kernel_set(k, "ROWS", node->sources[0]->shape[1]);
    kernel_set(k, "EXPERTS", route->desc.count);
    kernel_set(k, "TILE", route->tile_tokens);
    kernel_set(k, "TILES", route->tile_count);
    kernel_expand(k, "ops/experts_sort.wgsl");
    k->cost = 1024.0 * node->shape[0];
}

static void generate_glu(kernel *k, const gnl_tensor *node) {
    const expert_glu *glu = node->parameters;
    const gnl_tensor *choices = node->sources[2], *biases = node->sources[3];
    read_choices(k, choices, true);
    if (biases)
        op_read(k, "biases", biases);
    kernel_set(k, "UP_BIASES", biases ? biases->shape[0] / 2 : 0);
    kernel_set(k, "HIDDEN", node->shape[0] / (choices->shape[0] / 2));
    kernel_set(k, "GELU", glu->gelu);
    kernel_set_float(k, "LIMIT", glu->limit);
    kernel_set_float(k, "SHARPNESS", glu->sharpness);
    kernel_expand(k, "ops/experts_glu.wgsl");
}

static void generate_sum(kernel *k, const gnl_tensor *node) {
    kernel_launch_quads(k, tensor_shape_of(node), 128);
    kernel_read(k, "x", node->sources[0]);
    read_choices(k, node->sources[1], false);
    kernel_set(k, "ROWS", node->shape[1]);
    kernel_expand(k, "ops/experts_sum.wgsl");
}

static void generate_bias(kernel *k, const gnl_tensor *node) {
    read_choices(k, node->sources[1], true);
    op_read(k, "biases", node->sources[2]);
    kernel_set(k, "COLUMNS", node->shape[0]);
    kernel_expand(k, "ops/experts_bias.wgsl");
}

void product_route(kernel *k, const gnl_tensor *node, const gnl_tensor *table) {
    kernel_set(k, "ROUTED", table != NULL);
    wgsl_set_string(&k->values, "VIA", table ? "routed_" : "");
    if (!table)
        return;
    const product *desc = node->parameters;
    const gnl_tensor *weights = node->sources[0];
    uint32_t pieces = weights->shape[0] / (uint32_t)wgsl_find(&k->values, span_of("PIECE"))->number;
    kernel_read(k, "table", table);
    kernel_set(k, "CHOSEN", desc->chosen);
    kernel_set(k, "TENSOR_CORES", k->tensor_cores);
    kernel_set(k, "SLOTTED", desc->slotted);
    kernel_set(k, "TILE", desc->tile_tokens);
    kernel_set(k, "TILES", desc->tile_count);
    kernel_set(k, "EXPERT_PIECES", pieces);
    kernel_set(k, "WEIGHT_ROWS", desc->expert_rows);
    if (desc->tile_tokens)
        kernel_set(k, "PIECES", pieces);
    kernel_expand(k, "ops/experts_product.wgsl");
}

void product_launch_tiles(kernel *k, const gnl_tensor *node, uint32_t rows) {
    const product *desc = node->parameters;
    uint32_t per_tile = CEIL_DIV(desc->expert_rows, rows), tokens = tensor_rows(node);
    k->grid = (kernel_grid){k->grid.threads, per_tile * desc->tile_count, tokens, tokens};
    k->cost /= desc->slotted ? desc->chosen : 1;
    kernel_set(k, "GROUPS_PER_TILE", per_tile);
}

static const op route_op = {.name = "route", .kind = OP_OPAQUE, .generate = generate_route};
static const op sort_op = {.name = "sort_by_expert", .kind = OP_OPAQUE, .generate = generate_sort};
static const op glu_op = {.name = "expert_glu", .kind = OP_POINTWISE, .generate = generate_glu, .operands = 2};
static const op sum_op = {.name = "expert_sum", .kind = OP_HEAVY, .generate = generate_sum};
static const op bias_op = {.name = "expert_bias", .kind = OP_POINTWISE, .generate = generate_bias, .operands = 1};

// 0 while few tokens share an expert: matvecs are then faster, though they read it once for each.
static uint32_t choose_tile_tokens(const gnl_tensor *choices, uint32_t per_expert) {
    const gpu_caps *caps = &choices->graph->caps;
    if (gpu_uses_tensor_cores(caps) && product_is_tiled(choices))
        return MIN(MAX(power_of_two_above(per_expert), 16), caps->matrices.most_lanes < 16 ? 16 : 64);
    if (caps->kind == GPU_CPU || tensor_rows(choices) <= 8 || per_expert < 2)
        return 0;
    return MIN(MAX(power_of_two_above(per_expert), 4), gpu_tuned(caps, KNOB_EXPERT_TILE));
}

void routing_sort(routing *route, gnl_tensor *indices, uint32_t experts) {
    if (!route->choices)
        return;
    uint32_t pairs = tensor_rows(route->choices) * route->desc.chosen;
    route->tile_tokens = choose_tile_tokens(route->choices, pairs / experts);
    if (!route->tile_tokens)
        return;
    // Each expert may leave one tile partly empty.
    route->tile_count = pairs / route->tile_tokens + MIN(route->desc.count, pairs);
    route->tiles = graph_node(indices->graph, &(node_desc){.op = &sort_op,
                                                           .type = TENSOR_U32,
                                                           .shape = SHAPE(route->tile_count * (route->tile_tokens + 1)),
                                                           .sources = {route->choices, indices},
                                                           .parameters = route,
                                                           .parameter_bytes = sizeof *route});
}

routing op_route(gnl_tensor *logits, gnl_tensor *indices, routing_desc desc) {
    routing route = {.desc = desc};
    if (!logits || !indices)
        return route;
    gnl_graph *graph = logits->graph;
    uint32_t experts = logits->shape[0], rows = tensor_rows(logits);
    if (!op_require(graph,
                    logits->type == TENSOR_F32 && experts <= EXPERTS_MAX && desc.chosen >= 1 &&
                        desc.chosen <= MIN(experts, EXPERTS_MAX_CHOSEN) && desc.count >= 1 &&
                        (uint64_t)desc.first + desc.count <= experts && (rows == 1 || op_is_index(indices, rows)),
                    "route chooses 1 to 32 of up to 1,024 experts, and takes a U32 position per row"))
        return route;
    route.choices = graph_node(graph, &(node_desc){.op = &route_op,
                                                   .type = TENSOR_U32,
                                                   .shape = SHAPE(2 * desc.chosen, rows),
                                                   .batched = logits->batched,
                                                   .sources = {logits, desc.scales},
                                                   .parameters = &desc,
                                                   .parameter_bytes = sizeof desc});
    routing_sort(&route, indices, experts);
    return route;
}

static gnl_tensor *multiply(gnl_tensor *weights, gnl_tensor *x, const routing *route, bool slotted) {
    if (!weights || !x || !route->choices)
        return NULL;
    uint32_t chosen = route->desc.chosen, rows = weights->shape[1] / route->desc.count;
    if (!op_require(x->graph,
                    weights->type == TENSOR_WEIGHTS && rows % 4 == 0 && rows * route->desc.count == weights->shape[1] &&
                        op_is_float(x) && x->shape[0] == weights->shape[0] * (slotted ? chosen : 1) &&
                        tensor_rows(x) == route->choices->shape[1],
                    "experts have a multiple of 4 rows each, and take a float row for each routed token"))
        return NULL;
    product desc = {0, chosen, rows, route->tile_tokens, route->tile_count, .slotted = slotted};
    // A matvec sums over the slots as it goes.
    uint32_t columns = slotted && !route->tiles ? rows : chosen * rows;
    return product_node(weights, x, route->tiles ? route->tiles : route->choices, columns, desc);
}

gnl_tensor *op_experts_in(gnl_tensor *weights, gnl_tensor *x, const routing *route) {
    return multiply(weights, x, route, false);
}

static bool biases_fit(const gnl_tensor *biases, const routing *route, uint32_t each) {
    return !biases || op_require(biases->graph, op_is_float(biases) && biases->shape[0] == route->desc.count * each,
                                 "experts take a row of biases, with one for each of their rows");
}

gnl_tensor *op_experts_glu(gnl_tensor *gate, gnl_tensor *up, gnl_tensor *biases, const routing *route, expert_glu glu) {
    if (!gate || !up || !biases_fit(biases, route, 2 * gate->shape[0] / route->desc.chosen) ||
        !op_require(gate->graph, tensor_same_shape(gate, up), "a GLU takes two results of one shape"))
        return NULL;
    return graph_node(gate->graph, &(node_desc){.op = &glu_op,
                                                .shape = tensor_shape_of(gate),
                                                .batched = gate->batched,
                                                .sources = {gate, up, route->choices, biases},
                                                .parameters = &glu,
                                                .parameter_bytes = sizeof glu});
}

gnl_tensor *op_experts_out(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *biases, const routing *route) {
    gnl_tensor *y = multiply(weights, x, route, true);
    if (!y)
        return NULL;
    uint32_t columns = weights->shape[1] / route->desc.count;
    node_desc node = {
        .op = &sum_op, .shape = SHAPE(columns, tensor_rows(y)), .batched = y->batched, .sources = {y, route->choices}};
    if (route->tiles)
        y = graph_node(x->graph, &node);
    if (!y || !biases)
        return y;
    node.op = &bias_op;
    node.sources[0] = y;
    node.sources[2] = biases;
    return biases_fit(biases, route, columns) ? graph_node(x->graph, &node) : NULL;
}
