// Losses and gradients that reduce along rows.
#include "translator.h"

static gnl_tensor *row_dots(gnl_tensor *a, gnl_tensor *b) {
    return gnl_row_sum(gnl_mul(a, b));
}

static gnl_tensor *translate_outer_product(translation *t, const struct ggml_tensor *node) {
    return gnl_outer_product(translate_source(t, node->src[0]), translate_source(t, node->src[1]));
}

static gnl_tensor *translate_softmax_back(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *gradient = translate_source(t, node->src[0]), *y = translate_source(t, node->src[1]);
    if (float_parameter(node, 1) != 0)
        return NULL;
    return gnl_scale(gnl_mul(gnl_sub(gradient, row_dots(y, gradient)), y), float_parameter(node, 0));
}

// With y = x r, where r is the norm's factor: (gradient - y mean(y gradient)) r.
static gnl_tensor *translate_rms_norm_back(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *gradient = translate_source(t, node->src[0]), *x = translate_source(t, node->src[1]);
    gnl_tensor *root = gnl_sqrt(gnl_affine(gnl_row_mean(gnl_mul(x, x)), 1, float_parameter(node, 0)));
    gnl_tensor *y = gnl_div(x, root);
    return gnl_div(gnl_sub(gradient, gnl_mul(y, gnl_row_mean(gnl_mul(y, gradient)))), root);
}

static gnl_tensor *translate_loss(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *logarithms = gnl_log_softmax(translate_source(t, node->src[0]));
    gnl_tensor *sum = gnl_sum(gnl_mul(logarithms, translate_source(t, node->src[1])));
    return gnl_scale(sum, -1 / (float)ggml_nrows(node->src[0]));
}

static gnl_tensor *translate_loss_back(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *chances = gnl_softmax(translate_source(t, node->src[1]), (gnl_scores){.scale = 1});
    gnl_tensor *error = gnl_sub(chances, translate_source(t, node->src[2]));
    return gnl_scale(gnl_mul(error, translate_source(t, node->src[0])), 1 / (float)ggml_nrows(node));
}

const translation_rule gradient_rules[] = {
    {"OUT_PROD", translate_outer_product},
    {"SOFT_MAX_BACK", translate_softmax_back},
    {"RMS_NORM_BACK", translate_rms_norm_back},
    {"CROSS_ENTROPY_LOSS", translate_loss},
    {"CROSS_ENTROPY_LOSS_BACK", translate_loss_back},
    {NULL, NULL},
};
