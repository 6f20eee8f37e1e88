// Matrix products.
#include "ops/ops.h"
#include "tensor/by_expert.h"
#include "translator.h"

static gnl_tensor *translate_product(translation *t, const struct ggml_tensor *node) {
    const struct ggml_tensor *a = node->src[0];
    gnl_tensor *weights = ggml_is_matrix(a) ? translate_weights(t, a) : NULL;
    return gnl_matmul(weights, translate_source(t, node->src[1]));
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
