// Softmax and attention.
#include "base/numbers.h"
#include "ops/strided/recipe.h"
#include "ops/tensor_cores/kernels.h"

enum { MAX_VALUE_SIZE = 512, FEW_QUERIES = 8 };

// Adds what scores.wgsl needs as the last two inputs. `shape` is [keys, queries, heads, batch].
static bool add_scores(recipe *r, gnl_scores scores, tensor_shape shape) {
    gnl_graph *graph = r->inputs[0].tensor->graph;
    const gnl_tensor *mask = scores.mask, *sinks = scores.sinks;
    const uint32_t *size = shape.sizes;
    bool mask_fits = !mask || (op_is_float(mask) && mask->shape[0] == size[0] && mask->shape[1] >= size[1] &&
                               size[2] % mask->shape[2] == 0 && size[3] % mask->shape[3] == 0);
    if (!op_require(graph, mask_fits,
                    "a mask is F32 or F16, with a column for each key and a row for each query, and repeats over "
                    "heads and batches") ||
        !op_require(graph, !sinks || (op_is_float(sinks) && sinks->shape[0] == size[2] && tensor_rows(sinks) == 1),
                    "sinks are one row of floats, with a column for each head") ||
        !op_require(graph, isfinite(scores.scale) && isfinite(scores.soft_cap) && isfinite(scores.alibi),
                    "the scale, soft cap and ALiBi bias of scores must be finite") ||
        !op_require(graph, scores.scale != 0,
                    "the scale of scores is 0; set it to 1 for a plain softmax, or to 1 / sqrt(d) for attention"))
        return false;
    r->inputs[TENSOR_MAX_SOURCES - 2] = (struct recipe_input){"mask", scores.mask};
    r->inputs[TENSOR_MAX_SOURCES - 1] = (struct recipe_input){"sinks", scores.sinks};
    recipe_add(r->constants, "MASK", mask != NULL);
    recipe_add(r->constants, "SINKS", sinks != NULL);
    recipe_add(r->constants, "CAPPED", scores.soft_cap != 0);
    recipe_add(r->constants, "SLOPED", mask && scores.alibi > 0);
    recipe_add(r->values, "SCALE", float_bits(scores.scale));
    recipe_add(r->values, "SOFT_CAP", float_bits(scores.soft_cap));
    recipe_add(r->values, "ALIBI", float_bits(scores.alibi));
    recipe_add(r->values, "KEYS", size[0]);

    recipe_add(r->values, "HEADS", size[2]);
    return true;
}

static gnl_tensor *softmax(gnl_tensor *x, gnl_scores scores, bool logarithm) {
    recipe r = {.name = "softmax",
                .shape = tensor_shape_of(x),
                .inputs = {{"x", x}},
                .constants = {{"LOGARITHM", logarithm}},
                .sums = "f32",
                .tops = "f32"};
    return add_scores(&r, scores, r.shape) ? recipe_rows(&r) : NULL;
}

gnl_tensor *gnl_softmax(gnl_tensor *x, gnl_scores scores) {
    return recipe_takes_floats(__func__, x) ? softmax(x, scores, false) : NULL;
}

gnl_tensor *gnl_log_softmax(gnl_tensor *x) {
    return recipe_takes_floats(__func__, x) ? softmax(x, (gnl_scores){.scale = 1}, true) : NULL;
}

static gnl_tensor *attend_few(recipe *r, const gnl_tensor *queries, const gnl_tensor *values) {
    uint32_t size = values->shape[0];
    r->name = "attend_few";
    recipe_add(r->values, "QUERIES", queries->shape[1]);
    r->sums = r->tops = "f32";
    r->threads = r->team = kernel_threads(&queries->graph->caps, 256);
    uint32_t splits = (values->shape[1] - 1) / r->threads + 1;
    r->groups = recipe_size(queries->graph, (uint64_t)tensor_rows(queries) * splits);
    r->cost *= 8;
    recipe_add(r->values, "SPLITS", splits);
    recipe_add(r->constants, "KEY_SIZE", queries->shape[0]);
    recipe_add(r->constants, "SPLIT", splits > 1);
    r->emits_blocks = splits == 1 && size % 32 == 0;
    if (splits == 1)
        return recipe_node(r);
    recipe merge = {.name = "attend_merge",
                    .shape = r->shape,
                    .emits_blocks = r->shape.sizes[0] % 32 == 0,
                    .values = {{"SPLITS", splits}}};
    r->kind = OP_OPAQUE;
    r->shape = SHAPE(size + 4, r->groups);
    merge.inputs[0] = (struct recipe_input){"blocks", recipe_node(r)};
    return recipe_node(&merge);
}

// Of a part of the result.
static attention_size size_on_tensor_cores(const recipe *r) {
    const gnl_tensor *queries = r->inputs[0].tensor, *values = r->inputs[2].tensor;
    return (attention_size){r->shape.sizes[1], queries->shape[2] * r->shape.sizes[2],
                            ROUND_UP(MAX(queries->shape[0], values->shape[0]), 16)};
}

static void finish_on_tensor_cores(kernel *k, const recipe *r) {
    attention_size size = size_on_tensor_cores(r);
    kernel_pass(k, "HEADS", size.heads);
    kernel_set_float(k, "SCALE", 1); // adjust_scores has the real one
    tensor_cores_generate_attention(k, size, 1);
}

static bool suits_tensor_cores(const recipe *r) {
    const gnl_tensor *keys = r->inputs[1].tensor, *values = r->inputs[2].tensor;
    // The bounds of a mask travel as floats.
    return keys->graph->rounds_to_halves && keys->type == TENSOR_F16 && values->type == TENSOR_F16 &&
           keys->shape[1] <= 1 << 24 && tensor_cores_suit_attention(&keys->graph->caps, size_on_tensor_cores(r));
}

static gnl_tensor *mask_bounds(gnl_tensor *mask) {
    return recipe_rows(&(recipe){.name = "mask_bounds",
                                 .shape = SHAPE(4, mask->shape[1], mask->shape[2], mask->shape[3]),
                                 .inputs = {{"x", mask}},
                                 .sums = "u32",
                                 .tops = "vec2u"});
}

// `user` is the recipe for all queries, without its launch.
static gnl_tensor *make_tiled(const void *user, box part) {
    recipe r = *(const recipe *)user;
    uint32_t queries = part.shape.sizes[1], batch = part.shape.sizes[2];
    r.cost *= (double)queries * batch / r.shape.sizes[1] / r.shape.sizes[2];
    r.shape = part.shape;
    r.groups = ((queries - 1) / (r.threads / 4) + 1) * r.inputs[0].tensor->shape[2] * batch;
    recipe_add(r.values, "QUERIES", queries);
    recipe_add_first(&r, part);
    if (suits_tensor_cores(&r)) {
        r.name = "attend_tensor_cores";
        r.sums = r.tops = NULL;
        r.finish = finish_on_tensor_cores;
        recipe_add(r.constants, "HEAD_SIZE", size_on_tensor_cores(&r).head_size);
        recipe_add(r.values, "LAST_QUERY", queries - 1);
    }
    return recipe_node(&r);
}

gnl_tensor *gnl_attend(gnl_tensor *queries, gnl_tensor *keys, gnl_tensor *values, gnl_scores scores) {
    if (!recipe_takes_floats(__func__, queries) || !recipe_takes_floats(__func__, keys) ||
        !recipe_takes_floats(__func__, values))
        return NULL;
    gnl_graph *graph = queries->graph;
    const uint32_t *q = queries->shape, *k = keys->shape, size = values->shape[0];
    if (!op_require(graph,
                    q[0] == k[0] && q[2] % k[2] == 0 && q[3] == k[3] &&
                        memcmp(k + 1, values->shape + 1, 3 * sizeof *k) == 0,
                    "gnl_attend takes queries [d, n, heads, batch], keys [d, m, h, batch] and values [e, m, h, "
                    "batch], where heads is a multiple of h") ||
        !op_require(graph, size % 8 == 0 && size <= MAX_VALUE_SIZE,
                    "gnl_attend takes values whose head size is a multiple of 8, up to 512; pad them, or use "
                    "gnl_batched_matmul and gnl_softmax"))
        return NULL;
    recipe r = {.name = "attend_tiled",
                .shape = SHAPE(recipe_size(graph, (uint64_t)size * q[2]), q[1], q[3]),
                .inputs = {{"queries", queries}, {"keys", keys}, {"values", values}},
                .constants = {{"VALUE_SIZE", size}},
                .values = {{"HEADS_PER_KEY", q[2] / k[2]}},
                .threads = kernel_threads(&graph->caps, 128),
                .team = 16,
                .sums = "vec4f",
                .tops = "vec4f",
                .cost = 2.0 * tensor_rows(queries) * k[1] * (k[0] + size)};
    if (!add_scores(&r, scores, SHAPE(k[1], q[1], q[2], q[3])))
        return NULL;
    // The other kernel needs a thread for each quad of a head.
    if (q[1] <= FEW_QUERIES && kernel_threads(&graph->caps, 256) >= size / 4)
        return attend_few(&r, queries, values);
    recipe_add(r.values, "KEY_SIZE", k[0]);
    if (scores.mask && suits_tensor_cores(&r))
        r.inputs[3] = (struct recipe_input){"bounds", mask_bounds(scores.mask)};
    return parts_compute(&(parts){.make = make_tiled, .user = &r}, r.shape);
}
