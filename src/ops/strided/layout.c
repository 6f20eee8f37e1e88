// Operations that move elements about.
#include "ops/strided/recipe.h"

gnl_tensor *gnl_concat(gnl_tensor *a, gnl_tensor *b, unsigned axis) {
    if (!a || !b)
        return NULL;
    bool fits = axis < 4 && a->type == b->type && tensor_has_elements(a) && a->graph == b->graph;
    for (unsigned other = 0; other < 4; other++)
        fits &= other == axis || a->shape[other] == b->shape[other];
    if (!op_require(a->graph, fits, "gnl_concat takes two tensors of one plain type that differ only along its axis"))
        return NULL;
    tensor_shape shape = tensor_shape_of(a);
    shape.sizes[axis] = recipe_size(a->graph, (uint64_t)a->shape[axis] + b->shape[axis]);
    gnl_tensor *both = graph_scratch(a->graph, a->type, shape);
    gnl_copy(gnl_slice(both, axis, 0, a->shape[axis]), a);
    return gnl_copy(gnl_slice(both, axis, a->shape[axis], b->shape[axis]), b) ? both : NULL;
}

static gnl_tensor *shift(gnl_tensor *x, gnl_pad_kind kind, const uint32_t before[4], tensor_shape shape) {
    return recipe_node(&(recipe){
        .name = "pad",
        .shape = shape,
        .inputs = {{"x", x}},
        .constants = {{"KIND", kind}},
        .fours = {{"BEFORE", {before[0], before[1], before[2], before[3]}}},
    });
}

gnl_tensor *gnl_pad(gnl_tensor *x, gnl_pad_kind kind, const uint32_t before[4], const uint32_t after[4]) {
    if (!recipe_takes_floats(__func__, x) || !op_require(x->graph, before && after && (unsigned)kind <= GNL_PAD_WRAP,
                                                         "gnl_pad takes a gnl_pad_kind, and four sizes for each side"))
        return NULL;
    tensor_shape shape;
    for (int axis = 0; axis < 4; axis++) {
        if (!op_require(x->graph, kind != GNL_PAD_REFLECT || MAX(before[axis], after[axis]) < x->shape[axis],
                        "reflected padding must be shorter than its axis"))
            return NULL;
        shape.sizes[axis] = recipe_size(x->graph, (uint64_t)before[axis] + x->shape[axis] + after[axis]);
    }
    return shift(x, kind, before, shape);
}

gnl_tensor *gnl_roll(gnl_tensor *x, const int32_t shifts[4]) {
    if (!recipe_takes_floats(__func__, x) || !op_require(x->graph, shifts, "gnl_roll takes four shifts"))
        return NULL;
    uint32_t before[4];
    for (int axis = 0; axis < 4; axis++)
        before[axis] = (uint32_t)((shifts[axis] % (int64_t)x->shape[axis] + x->shape[axis]) % x->shape[axis]);
    return shift(x, GNL_PAD_WRAP, before, tensor_shape_of(x));
}

static uint32_t common_divisor(uint32_t a, uint32_t b) {
    return b ? common_divisor(b, a % b) : a;
}

gnl_tensor *gnl_resize(gnl_tensor *x, gnl_shape shape, gnl_filter filter, bool align_corners) {
    if (!recipe_takes_floats(__func__, x) ||
        !op_require(x->graph, (unsigned)filter <= GNL_FILTER_BICUBIC, "gnl_resize takes a gnl_filter") ||
        !op_require(x->graph, !align_corners || filter != GNL_FILTER_ANTIALIASED,
                    "the antialiased filter cannot align corners"))
        return NULL;
    recipe r = {.name = "resize",
                .inputs = {{"x", x}},
                .constants = {{"FILTER", filter}, {"ALIGN_CORNERS", align_corners}},
                .fours = {{"FROM", {0}}, {"TO", {0}}}};
    for (int axis = 0; axis < 4; axis++) {
        uint32_t from = x->shape[axis], to = r.shape.sizes[axis] = shape.sizes[axis] ? shape.sizes[axis] : from;
        bool between_corners = align_corners && axis < 2 && from > 1 && to > 1;
        uint32_t divisor = MAX(common_divisor(from - between_corners, to - between_corners), 1);
        from = (from - between_corners) / divisor;
        if (!op_require(x->graph, (uint64_t)from * to <= UINT32_MAX,
                        "gnl_resize cannot scale between sizes this large unless they share a factor"))
            return NULL;
        r.fours[0].numbers[axis] = from;
        r.fours[1].numbers[axis] = (to - between_corners) / divisor;
    }
    return recipe_node(&r);
}

static gnl_tensor *band(gnl_tensor *x, uint32_t rows, int32_t low, int32_t high, float fill) {
    return recipe_node(
        &(recipe){.name = "band",
                  .shape = SHAPE(x->shape[0], rows, x->shape[2], x->shape[3]),
                  .inputs = {{"x", x}},
                  .values = {{"LOW", (uint32_t)low}, {"HIGH", (uint32_t)high}, {"FILL", float_bits(fill)}}});
}

gnl_tensor *gnl_lower_triangle(gnl_tensor *x, int32_t diagonal, float fill) {
    return recipe_takes_floats(__func__, x) ? band(x, x->shape[1], -INT32_MAX, diagonal, fill) : NULL;
}

gnl_tensor *gnl_upper_triangle(gnl_tensor *x, int32_t diagonal, float fill) {
    return recipe_takes_floats(__func__, x) ? band(x, x->shape[1], diagonal, INT32_MAX, fill) : NULL;
}

gnl_tensor *gnl_diagonal(gnl_tensor *x) {
    if (!recipe_takes_floats(__func__, x) || !op_require(x->graph, x->shape[1] == 1, "gnl_diagonal takes [n, 1, p, q]"))
        return NULL;
    return band(x, x->shape[0], 0, 0, 0);
}

gnl_tensor *gnl_overlap_add(gnl_tensor *x, uint32_t channels, uint32_t stride, uint32_t padding) {
    if (!recipe_takes_floats(__func__, x))
        return NULL;
    uint64_t length = channels ? (uint64_t)(x->shape[1] - 1) * stride + x->shape[0] / channels : 0;
    if (!op_require(x->graph,
                    length > 2 * (uint64_t)padding && x->shape[0] % channels == 0 && stride && stride <= INT32_MAX &&
                        length <= INT32_MAX,
                    "gnl_overlap_add takes rows of whole frames, a stride above 0, and padding that leaves a sample"))
        return NULL;
    return recipe_node(&(recipe){.name = "overlap_add",
                                 .shape = SHAPE((uint32_t)length - 2 * padding, channels, x->shape[2], x->shape[3]),
                                 .inputs = {{"x", x}},
                                 .values = {{"STRIDE", stride}, {"PADDING", padding}}});
}
