#include "base/numbers.h"
#include "ops/tensor_cores/kernels.h"

// The scale takes one word of these. The rest keep rows on whole cache lines.
enum { TAIL_WORDS = 32 };

static void generate(kernel *k, const gnl_tensor *node) {
    uint32_t quads = node->sources[0]->shape[0] / 4, rows = tensor_rows(node);
    // Few rows are a matter of latency, so they get more threads.
    uint32_t threads = kernel_threads(k->caps, MIN(MAX(power_of_two_above(quads), 32), rows <= 128 ? 512 : 256));
    const gnl_tensor *second = node->sources[1], *norm_weight = second && op_is_float(second) ? second : NULL;
    kernel_launch(k, (kernel_grid){threads, 1, 1, rows});
    kernel_reduction(k, (kernel_team){.function = "row_max", .value = "u32", .members = threads, .maximum = true});
    if (norm_weight) {
        kernel_reduction(k, (kernel_team){.function = "row_sum", .value = "f32", .members = threads});
        kernel_read(k, "norm_weight", norm_weight);
        kernel_set_float(k, "EPSILON", *(const float *)node->parameters);
    }
    if (second && !norm_weight)
        kernel_read(k, "choices", second);
    kernel_set(k, "SLOTS", second && !norm_weight ? second->shape[0] / 2 : 0);
    kernel_set(k, "NORMED", norm_weight != NULL);
    kernel_read(k, "x", node->sources[0]);
    kernel_write(k, "out", node);
    kernel_set(k, "QUADS", quads);
    kernel_set(k, "ROW_WORDS", node->shape[0]);
    kernel_expand(k, "ops/tensor_cores/scaled_halves.wgsl");
    k->cost = 64.0 * quads * rows;
}

static const op halves_op = {.name = "scaled_halves", .kind = OP_OPAQUE, .generate = generate};

gnl_tensor *scaled_halves(gnl_tensor *x, gnl_tensor *choices) {
    op_norm norm = {.input = x};
    gnl_tensor *second = !choices && op_match_norm(x, &norm) ? norm.weight : choices;
    gnl_tensor *made = op_find_reader(norm.input, &halves_op);
    if (made && made->sources[1] == second && *(const float *)made->parameters == norm.epsilon)
        return made;
    node_desc node = {.op = &halves_op,
                      .type = TENSOR_U32,
                      .shape = tensor_shape_of(x),
                      .batched = x->batched,
                      .sources = {norm.input, second},
                      .parameters = &norm.epsilon,
                      .parameter_bytes = sizeof norm.epsilon};
    node.shape.sizes[0] = x->shape[0] / 2 + TAIL_WORDS;
    return graph_node(x->graph, &node);
}
