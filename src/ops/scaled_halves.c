#include "base/numbers.h"
#include "ops/cores.h"

// The scale takes one word of these. The rest keep rows on whole cache lines.
enum { TAIL_WORDS = 32 };

static void generate(kernel *k, const gnl_tensor *node) {
    uint32_t quads = node->sources[0]->shape[0] / 4, rows = tensor_rows(node);
    uint32_t threads = kernel_threads(k->caps, MIN(MAX(power_of_two_above(quads), 32), 256));
    kernel_launch(k, (kernel_grid){threads, 1, 1, rows});
    kernel_reduction(k, (kernel_team){.function = "row_max", .value = "u32", .members = threads, .maximum = true});
    kernel_read(k, "x", node->sources[0]);
    kernel_write(k, "out", node);
    kernel_set(k, "QUADS", quads);
    kernel_set(k, "ROW_WORDS", node->shape[0]);
    kernel_expand(k, "ops/scaled_halves.wgsl");
    k->cost = 64.0 * quads * rows;
}

static const op halves_op = {.name = "scaled_halves", .kind = OP_OPAQUE, .generate = generate};

gnl_tensor *scaled_halves(gnl_tensor *x) {
    if (x->halved && op_unchanged_since(x, x->halved->order))
        return x->halved;
    tensor_shape shape = tensor_shape_of(x);
    shape.sizes[0] = x->shape[0] / 2 + TAIL_WORDS;
    node_desc node = {.op = &halves_op, .type = TENSOR_U32, .shape = shape, .batched = x->batched, .sources = {x}};
    return x->halved = graph_node(x->graph, &node);
}
