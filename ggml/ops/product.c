// Matrix products.
#include "ops/ops.h"
#include "translator.h"

static gnl_tensor *translate_product(translation *t, const struct ggml_tensor *node) {
    const struct ggml_tensor *a = node->src[0];
    gnl_tensor *weights = ggml_is_matrix(a) ? translate_weights(t, a) : NULL;
    return gnl_matmul(weights, translate_source(t, node->src[1]));
}

const translation_rule product_rules[] = {{"MUL_MAT", translate_product}, {NULL, NULL}};
