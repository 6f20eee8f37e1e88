// Norms, sums and sorting: what is made of whole rows.
#include "ops/elementwise.h"
#include "ops/ops.h"
#include "ops/strided/recipe.h"

enum { ROW_SUM, ROW_MEAN, ROW_MOMENTS }; // as in moments.wgsl

enum { FEW_CHANNELS = 1024 }; // of a group, each of which can afford to sum over all the others

static tensor_shape with_width(const gnl_tensor *x, uint32_t width) {
    return SHAPE(width, x->shape[1], x->shape[2], x->shape[3]);
}

static gnl_tensor *moments(gnl_tensor *x, uint32_t kind) {
    if (!x)
        return NULL;
    return recipe_rows(&(recipe){.name = "moments",
                                 .shape = with_width(x, kind == ROW_MOMENTS ? 2 : 1),
                                 .inputs = {{"x", x}},
                                 .constants = {{"KIND", kind}},
                                 .sums = "f32"});
}

typedef struct row_norm {
    gnl_tensor *x;
    gnl_norm_kind kind;
    float epsilon;
} row_norm;

static gnl_tensor *make_norm(const void *user, box part) {
    const row_norm *norm = user;
    return op_row_norm(parts_rows(norm->x, part), norm->kind, norm->epsilon);
}

static gnl_tensor *norm_in_parts(gnl_tensor *x, gnl_norm_kind kind, float epsilon) {
    row_norm norm = {x, kind, epsilon};
    return x ? parts_compute(&(parts){.make = make_norm, .user = &norm, .shrinking = 1}, tensor_shape_of(x)) : NULL;
}

// Products know how to absorb the norm of such rows.
static bool is_hidden_state(const gnl_tensor *x) {
    return x->type == TENSOR_F32 && tensor_rows(x) == x->shape[1] && x->shape[0] % 32 == 0 && x->shape[0] >= 256 &&
           x->shape[0] <= 16384 && x->stride[0] == 1 && x->stride[1] >= x->shape[0] && op_axis_to_split(x) < 0;
}

gnl_tensor *gnl_norm(gnl_tensor *x, gnl_norm_kind kind, float epsilon) {
    if (!recipe_takes_floats(__func__, x) ||
        !op_require(x->graph, (unsigned)kind <= GNL_NORM_L2 && isfinite(epsilon) && epsilon >= 0,
                    "gnl_norm takes a gnl_norm_kind, and an epsilon of 0 or more"))
        return NULL;
    return kind == GNL_NORM_RMS && is_hidden_state(x) ? op_rms_norm(x, epsilon) : norm_in_parts(x, kind, epsilon);
}

// Normalizes `count` channels from `first`, with each group of `size` as one row.
static gnl_tensor *norm_as_rows(gnl_tensor *x, uint32_t first, uint32_t count, uint32_t size, float epsilon) {
    const uint32_t *n = x->shape;
    gnl_tensor *rows = gnl_reshape(gnl_slice(x, 2, first, count), SHAPE(n[0] * n[1] * size, count / size, n[3]));
    return gnl_reshape(norm_in_parts(rows, GNL_NORM_LAYER, epsilon), SHAPE(n[0], n[1], count, n[3]));
}

gnl_tensor *gnl_group_norm(gnl_tensor *x, uint32_t groups, float epsilon) {
    if (!recipe_takes_floats(__func__, x) ||
        !op_require(x->graph, groups && isfinite(epsilon) && epsilon >= 0,
                    "gnl_group_norm takes a group or more, and an epsilon of 0 or more"))
        return NULL;
    uint32_t size = (x->shape[2] - 1) / groups + 1, rest = x->shape[2] % size, whole = x->shape[2] - rest;
    if (size > FEW_CHANNELS) {
        gnl_tensor *normed = norm_as_rows(x, 0, whole, size, epsilon);
        return rest ? gnl_concat(normed, norm_as_rows(x, whole, rest, rest, epsilon), 2) : normed;
    }
    gnl_tensor *planes = gnl_reshape(x, SHAPE(x->shape[0] * x->shape[1], x->shape[2], x->shape[3]));
    gnl_tensor *joined = recipe_node(&(recipe){
        .name = "group_moments",
        .shape = SHAPE(2, x->shape[2], x->shape[3]),
        .inputs = {{"x", moments(planes, ROW_MOMENTS)}},
        .values = {{"GROUP", size}, {"EPSILON", float_bits(epsilon)}},
    });
    joined = gnl_reshape(joined, SHAPE(2, 1, x->shape[2], x->shape[3]));
    return gnl_mul(gnl_add(x, gnl_slice(joined, 0, 0, 1)), gnl_slice(joined, 0, 1, 1));
}

gnl_tensor *gnl_row_sum(gnl_tensor *x) {
    return recipe_takes_floats(__func__, x) ? moments(x, ROW_SUM) : NULL;
}

gnl_tensor *gnl_row_mean(gnl_tensor *x) {
    return recipe_takes_floats(__func__, x) ? moments(x, ROW_MEAN) : NULL;
}

gnl_tensor *gnl_sum(gnl_tensor *x) {
    if (!recipe_takes_floats(__func__, x))
        return NULL;
    gnl_tensor *sums = gnl_row_sum(x);
    return tensor_rows(x) == 1 ? sums : gnl_row_sum(gnl_reshape(sums, SHAPE(tensor_rows(x))));
}

gnl_tensor *gnl_cumsum(gnl_tensor *x) {
    if (!recipe_takes_floats(__func__, x))
        return NULL;
    recipe r = {.name = "cumsum", .shape = tensor_shape_of(x), .inputs = {{"x", x}}};
    return recipe_rows(&r);
}

gnl_tensor *gnl_argmax(gnl_tensor *x) {
    if (!recipe_takes_floats(__func__, x))
        return NULL;
    recipe r = {.name = "argmax",
                .kind = OP_OPAQUE,
                .type = TENSOR_I32,
                .shape = with_width(x, 1),
                .inputs = {{"x", x}},
                .tops = "u32"};
    return recipe_rows(&r);
}

gnl_tensor *gnl_count_equal(gnl_tensor *a, gnl_tensor *b) {
    if (!a || !b ||
        !op_require(a->graph, a->type == TENSOR_I32 && b->type == TENSOR_I32 && tensor_same_shape(a, b),
                    "gnl_count_equal takes two I32 tensors of one shape"))
        return NULL;
    recipe r = {.name = "count_equal", .kind = OP_OPAQUE, .type = TENSOR_I32, .sums = "u32"};
    r.inputs[0] = (struct recipe_input){"x", gnl_reshape(gnl_contiguous(a), SHAPE(tensor_elements(a)))};
    r.inputs[1] = (struct recipe_input){"y", gnl_reshape(gnl_contiguous(b), SHAPE(tensor_elements(b)))};
    if (!r.inputs[0].tensor || !r.inputs[1].tensor)
        return NULL;
    return recipe_rows(&r);
}

static gnl_tensor *sort(gnl_tensor *x, uint32_t kept, bool descending) {
    enum { FIRST_WAYS = 128, WAYS = 16 };
    uint32_t width = x->shape[0];
    if (!op_require(x->graph, width <= 1 << 27, "rows of more than 2^27 values cannot be sorted"))
        return NULL;
    gnl_tensor *order = NULL;
    for (uint64_t run = 1, ways = FIRST_WAYS; run == 1 || run < width; run *= ways, ways = WAYS) {
        recipe r = {.name = "merge",
                    .kind = OP_OPAQUE,
                    .type = TENSOR_I32,
                    .shape = with_width(x, run * ways < width ? width : kept),
                    .inputs = {{"x", x}, {"order", order}},
                    .constants = {{"FIRST_PASS", run == 1}},
                    .values = {{"RUN", (uint32_t)run},
                               {"WAYS", (uint32_t)ways},
                               {"KEPT", kept},
                               {"FLIP", descending ? UINT32_MAX : 0}},
                    .threads = kernel_threads(&x->graph->caps, 64),
                    .cost = 1024.0 * tensor_elements(x)};
        r.groups = (uint32_t)CEIL_DIV(CEIL_DIV(width, run) * MIN(run, kept) * tensor_rows(x), r.threads);
        recipe_add(r.values, "ROWS", tensor_rows(x));
        recipe_add(r.values, "OUT_WIDTH", r.shape.sizes[0]);
        order = recipe_node(&r);
    }
    return order;
}

gnl_tensor *gnl_argsort(gnl_tensor *x, bool descending) {
    return recipe_takes_floats(__func__, x) ? sort(x, x->shape[0], descending) : NULL;
}

gnl_tensor *gnl_top_k(gnl_tensor *x, uint32_t count) {
    if (!recipe_takes_floats(__func__, x) ||
        !op_require(x->graph, count && count <= x->shape[0], "gnl_top_k takes a count from 1 to the length of a row"))
        return NULL;
    return sort(x, count, true);
}
