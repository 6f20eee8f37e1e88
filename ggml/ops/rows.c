// Norms, reductions and sorting.
#include "translator.h"

static gnl_tensor *translate_norm(translation *t, const struct ggml_tensor *node) {
    gnl_norm_kind kind = node->op == GGML_OP_NORM ? GNL_NORM_LAYER : GNL_NORM_L2;
    if (node->op == GGML_OP_RMS_NORM)
        kind = GNL_NORM_RMS;
    return gnl_norm(translate_source(t, node->src[0]), kind, float_parameter(node, 0));
}

static gnl_tensor *translate_group_norm(translation *t, const struct ggml_tensor *node) {
    return gnl_group_norm(translate_source(t, node->src[0]), (uint32_t)node->op_params[0], float_parameter(node, 1));
}

static gnl_tensor *translate_sum(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *x = translate_source(t, node->src[0]);
    switch (node->op) {
    case GGML_OP_SUM:
        // ggml's own back end, with which test-backend-ops compares, misreads rows that have gaps.
        return ggml_is_contiguous_rows(node->src[0]) ? gnl_sum(x) : NULL;
    case GGML_OP_SUM_ROWS:
        return gnl_row_sum(x);
    case GGML_OP_MEAN:
        return gnl_row_mean(x);
    default:
        return gnl_cumsum(x);
    }
}

static gnl_tensor *translate_argmax(translation *t, const struct ggml_tensor *node) {
    return gnl_argmax(translate_source(t, node->src[0]));
}

static gnl_tensor *translate_count_equal(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *count = gnl_count_equal(translate_source(t, node->src[0]), translate_source(t, node->src[1]));
    return gnl_concat(count, gnl_cast(gnl_fill(translation_graph(t), SHAPE(1), 0), GNL_I32), 0);
}

static gnl_tensor *translate_argsort(translation *t, const struct ggml_tensor *node) {
    return gnl_argsort(translate_source(t, node->src[0]), node->op_params[0] == GGML_SORT_ORDER_DESC);
}

static gnl_tensor *translate_top_k(translation *t, const struct ggml_tensor *node) {
    return gnl_top_k(translate_source(t, node->src[0]), (uint32_t)node->ne[0]);
}

const translation_rule row_rules[] = {
    {"NORM", translate_norm},
    {"L2_NORM", translate_norm},
    {"RMS_NORM", translate_norm},
    {"GROUP_NORM", translate_group_norm},
    {"SUM", translate_sum},
    {"SUM_ROWS", translate_sum},
    {"MEAN", translate_sum},
    {"CUMSUM", translate_sum},
    {"ARGMAX", translate_argmax},
    {"COUNT_EQUAL", translate_count_equal},
    {"ARGSORT", translate_argsort},
    {"TOP_K", translate_top_k},
    {NULL, NULL},
};
