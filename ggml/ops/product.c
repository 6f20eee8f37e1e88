// Matrix products.
#include "ops/op.h"
#include "ops/ops.h"
#include "ops/strided/gather/by_expert.h"
#include "ops/strided/window.h"
#include "translator.h"

enum {
    MAX_HALVINGS = 8,
    FEW_ROWS = 64, // of floats: too few to earn a shader of their own
};

static bool can_bind(const gnl_graph *graph, uint64_t bytes) {
    return bytes + 2 * (uint64_t)GPU_BINDING_ALIGNMENT <= graph->caps.max_binding_bytes;
}

static bool fits(const gnl_tensor *a, const gnl_tensor *b) {
    return can_bind(a->graph, tensor_span_bytes(a)) && can_bind(a->graph, tensor_span_bytes(b)) &&
           can_bind(a->graph, (uint64_t)a->shape[1] * tensor_rows(b) * sizeof(float));
}

static gnl_tensor *multiply(gnl_tensor *a, gnl_tensor *b) {
    return a->type == TENSOR_WEIGHTS ? op_matmul(a, b) : gnl_batched_matmul(a, b);
}

static gnl_tensor *half_of(gnl_tensor *tensor, unsigned axis, uint32_t cut, bool second) {
    return gnl_slice(tensor, axis, second ? cut : 0, second ? tensor->shape[axis] - cut : cut);
}

// Halves the batch, or else the rows of one side, until the parts can be bound.
static bool multiply_in_parts(gnl_tensor *target, gnl_tensor *a, gnl_tensor *b, int halvings) {
    if (!target || !a || !b || halvings > MAX_HALVINGS)
        return false;
    if (fits(a, b))
        return gnl_copy(target, multiply(a, b)) != NULL;
    bool a_fits = can_bind(a->graph, tensor_span_bytes(a));
    const gnl_tensor *large = a_fits ? b : a;
    unsigned axis = 3;
    while (axis > 1 && large->shape[axis] == 1)
        axis--;
    bool cuts_a = axis > 1 ? a->shape[axis] > 1 : !a_fits, cuts_b = axis > 1 || a_fits;
    uint32_t a_cut = a->shape[axis] / 2;
    uint32_t b_cut = cuts_a ? a_cut * (b->shape[axis] / a->shape[axis]) : b->shape[axis] / 2;
    if (!cuts_b && a_cut >= 4)
        a_cut -= a_cut % 4;
    bool fine = true;
    for (int half = 0; fine && half < 2; half++)
        fine = multiply_in_parts(cuts_b ? half_of(target, axis, b_cut, half) : half_of(target, 0, a_cut, half),
                                 cuts_a ? half_of(a, axis, a_cut, half) : a, cuts_b ? half_of(b, axis, b_cut, half) : b,
                                 halvings + 1);
    return fine;
}

static gnl_tensor *translate_product(translation *t, const struct ggml_tensor *node) {
    const struct ggml_tensor *matrix = node->src[0];
    if (node->src[2])
        return NULL;
    bool as_weights = ggml_is_matrix(matrix) && (ggml_is_quantized(matrix->type) || matrix->ne[1] >= FEW_ROWS);
    gnl_tensor *a = as_weights ? translate_weights(t, matrix) : NULL, *b = translate_source(t, node->src[1]);
    a = a ? a : translate_source(t, matrix);
    if (!a || !b)
        return NULL;
    if (fits(a, b))
        return multiply(a, b);
    // An image's columns need not fit, as a convolution never stores them.
    gnl_tensor *convolved = op_is_float(a) && op_is_float(b) ? window_product(a, b) : NULL;
    if (convolved)
        return convolved;
    gnl_tensor *result = graph_scratch(a->graph, TENSOR_F32, SHAPE(a->shape[1], b->shape[1], b->shape[2], b->shape[3]));
    return multiply_in_parts(result, a, b, 0) ? result : NULL;
}

static gnl_tensor *translate_product_by_expert(translation *t, const struct ggml_tensor *node) {
    const struct ggml_tensor *experts = node->src[0];
    if (node->src[3])
        return NULL;
    gnl_tensor *x = translate_source(t, node->src[1]), *ids = translate_source(t, node->src[2]);
    return op_matmul_by_expert(translate_weights(t, experts), (uint32_t)experts->ne[2], x, ids);
}

const translation_rule product_rules[] = {
    {"MUL_MAT", translate_product}, {"MUL_MAT_ID", translate_product_by_expert}, {NULL, NULL}};
