// Softmax and attention.
#include "base/numbers.h"
#include "ops/strided/recipe.h"
#include "ops/tensor_cores/kernels.h"

enum { MAX_KEY_SIZE = 16384, MAX_VALUE_SIZE = 512, FEW_QUERIES = 8, HEADS_THAT_FILL = 2048 };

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

// Of a part of the result.
static attention_size size_of(const recipe *r) {
    const gnl_tensor *queries = r->inputs[0].tensor, *values = r->inputs[2].tensor;
    return (attention_size){recipe_find(r->values, "QUERIES"), queries->shape[2] * recipe_find(r->values, "BATCH"),
                            ROUND_UP(MAX(queries->shape[0], values->shape[0]), 16)};
}

static void finish_attention(kernel *k, const recipe *r) {
    attention_size size = size_of(r);
    kernel_pass(k, "HEADS", size.heads);
    kernel_set_float(k, "SCALE", 1); // adjust_scores has the real one
    if (recipe_find(r->constants, "FEW"))
        attention_generate_decode(k, size, recipe_find(r->values, "HEADS_PER_KEY"),
                                  recipe_find(r->constants, "SPLITS"));
    else if (k->graph->rounds_to_halves && recipe_find(r->constants, "HALVES") &&
             tensor_cores_suit_attention(k->caps, size))
        tensor_cores_generate_attention(k, size, 1);
    else
        attention_generate_prefill(k, size);
}

// `r` is the recipe for all queries.
static recipe attend_to_part(recipe r, box part, uint32_t splits) {
    uint32_t queries = part.shape.sizes[1], batch = part.shape.sizes[2];
    r.cost *= (double)queries * batch / r.shape.sizes[1] / r.shape.sizes[2];
    r.shape = part.shape;
    recipe_add(r.values, "QUERIES", queries);
    recipe_add(r.values, "LAST_QUERY", queries - 1);
    recipe_add(r.values, "BATCH", batch);
    recipe_add_first(&r, part);
    recipe_add(r.constants, "HEAD_SIZE", size_of(&r).head_size);
    recipe_add(r.constants, "BOUNDS", r.inputs[3].tensor != NULL);
    recipe_add(r.constants, "SPLITS", splits);
    return r;
}

static gnl_tensor *attend_few(const recipe *all) {
    const gnl_tensor *queries = all->inputs[0].tensor, *values = all->inputs[2].tensor;
    uint32_t splits =
        tensor_rows(queries) >= HEADS_THAT_FILL
            ? 1
            : attention_decode_splits(&queries->graph->caps, queries->shape[1] * queries->shape[3], values->shape[1]);
    recipe r = attend_to_part(*all, (box){.shape = all->shape}, splits);
    attention_size size = size_of(&r);
    recipe_add(r.constants, "FEW", true);
    r.cost *= 8;
    r.emits_blocks = splits == 1 && values->shape[0] % 32 == 0 && size.head_size % 32 == 0;
    if (splits == 1)
        return recipe_node(&r);
    r.kind = OP_OPAQUE;
    r.shape = SHAPE(size.heads * splits * (size.head_size + 4), size.queries);
    return recipe_node(
        &(recipe){.name = "attend_merge",
                  .shape = all->shape,
                  .inputs = {{"partial", recipe_node(&r)}},
                  .constants = {{"SPLITS", splits}, {"HEAD_SIZE", size.head_size}, {"VALUE_SIZE", values->shape[0]}},
                  .values = {{"HEADS", queries->shape[2]}},
                  .emits_blocks = all->shape.sizes[0] % 32 == 0});
}

static gnl_tensor *mask_bounds(gnl_tensor *mask) {
    return recipe_rows(&(recipe){.name = "mask_bounds",
                                 .shape = SHAPE(4, mask->shape[1], mask->shape[2], mask->shape[3]),
                                 .inputs = {{"x", mask}},
                                 .sums = "u32",
                                 .tops = "vec2u"});
}

static gnl_tensor *make_attention(const void *user, box part) {
    recipe r = attend_to_part(*(const recipe *)user, part, 1);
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
        !op_require(graph, size % 8 == 0 && size <= MAX_VALUE_SIZE && q[0] <= MAX_KEY_SIZE,
                    "gnl_attend takes values whose head size is a multiple of 8, up to 512, and keys of up to 16,384 "
                    "columns; pad them, or use gnl_batched_matmul and gnl_softmax"))
        return NULL;
    recipe r = {.name = "attend",
                .shape = SHAPE(recipe_size(graph, (uint64_t)size * q[2]), q[1], q[3]),
                .inputs = {{"queries", queries}, {"keys", keys}, {"values", values}},
                .constants = {{"VALUE_SIZE", size}, {"HALVES", keys->type == TENSOR_F16 && values->type == TENSOR_F16}},
                .values = {{"HEADS_PER_KEY", q[2] / k[2]}},
                .finish = finish_attention,
                .cost = 2.0 * tensor_rows(queries) * k[1] * (k[0] + size)};
    if (!add_scores(&r, scores, SHAPE(k[1], q[1], q[2], q[3])))
        return NULL;
    if (q[1] <= FEW_QUERIES && attention_fits_decode(&graph->caps, ROUND_UP(MAX(q[0], size), 16)))
        return attend_few(&r);
    if (scores.mask && k[1] <= 1 << 24) // its bounds travel as floats
        r.inputs[3] = (struct recipe_input){"bounds", mask_bounds(scores.mask)};
    return parts_compute(&(parts){.make = make_attention, .user = &r}, r.shape);
}
