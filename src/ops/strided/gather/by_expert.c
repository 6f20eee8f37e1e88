#include "ops/strided/gather/by_expert.h"

#include "ops/experts.h"
#include "ops/op.h"
#include "ops/strided/gather/gather.h"

typedef struct choice {
    uint32_t experts, chosen;
} choice;

static void generate_choices(kernel *k, const gnl_tensor *node) {
    const choice *c = node->parameters;
    kernel_read(k, "ids", node->sources[0]);
    kernel_pass(k, "EXPERTS", c->experts);
    kernel_pass(k, "CHOSEN", c->chosen);
    op_gather(k, node, "ops/strided/gather/by_expert_choices.wgsl", 1);
}

static void generate_mask(kernel *k, const gnl_tensor *node) {
    const choice *c = node->parameters;
    op_read(k, "ids", node->sources[1]);
    kernel_pass(k, "EXPERTS", c->experts);
    kernel_pass(k, "CHOSEN", c->chosen);
    kernel_pass(k, "EXPERT_ROWS", node->shape[0] / c->chosen);
    kernel_expand(k, "ops/strided/gather/by_expert_mask.wgsl");
}

static const op choices_op = {.name = "given_experts", .kind = OP_HEAVY, .generate = generate_choices};
static const op mask_op = {.name = "unchosen", .kind = OP_POINTWISE, .generate = generate_mask, .operands = 1};

gnl_tensor *op_matmul_by_expert(gnl_tensor *weights, uint32_t experts, gnl_tensor *x, gnl_tensor *ids) {
    if (!weights || !x || !ids)
        return NULL;
    gnl_graph *graph = x->graph;
    uint32_t slots = ids->shape[0], tokens = tensor_rows(ids);
    if (!op_require(graph,
                    ids->type == TENSOR_I32 && ids->shape[1] == tokens && experts >= 1 && experts <= EXPERTS_MAX &&
                        (x->shape[1] == 1 || x->shape[1] == slots) && x->shape[2] == tokens && x->shape[3] == 1,
                    "a product by expert takes up to 1,024 experts, and an I32 id for each slot of each token"))
        return NULL;
    // A slot with an input of its own is routed as a token with one expert.
    choice c = {experts, slots / x->shape[1]};
    uint32_t rows = tensor_rows(x);
    node_desc node = {.op = &choices_op,
                      .type = TENSOR_U32,
                      .shape = SHAPE(2 * c.chosen, rows),
                      .sources = {ids},
                      .parameters = &c,
                      .parameter_bytes = sizeof c};
    routing route = {.desc = {.chosen = c.chosen, .count = experts}, .choices = graph_node(graph, &node)};
    routing_sort(&route, route.choices, experts); // no word of it is a padding's position
    gnl_tensor *y = op_experts_in(weights, x, &route);
    if (!y)
        return NULL;
    node.op = &mask_op;
    node.type = TENSOR_F32;
    node.shape = tensor_shape_of(y);
    node.sources[0] = y;
    node.sources[1] = ids;
    return gnl_reshape(graph_node(graph, &node), SHAPE(weights->shape[1] / experts, slots, tokens));
}
