// Operations that move elements about.
#include "translator.h"

#include <math.h>

static gnl_tensor *translate_concat(translation *t, const struct ggml_tensor *node) {
    if (ggml_is_quantized(node->type))
        return NULL;
    return gnl_concat(translate_source(t, node->src[0]), translate_source(t, node->src[1]),
                      (unsigned)node->op_params[0]);
}

static gnl_tensor *translate_pad(translation *t, const struct ggml_tensor *node) {
    bool reflects = node->op == GGML_OP_PAD_REFLECT_1D;
    uint32_t before[4] = {0}, after[4] = {0};
    for (size_t axis = 0; axis < (reflects ? 1 : 4); axis++) {
        before[axis] = (uint32_t)node->op_params[2 * axis];
        after[axis] = (uint32_t)node->op_params[2 * axis + 1];
    }
    gnl_pad_kind kind = node->op_params[8] ? GNL_PAD_WRAP : GNL_PAD_ZEROS;
    return gnl_pad(translate_source(t, node->src[0]), reflects ? GNL_PAD_REFLECT : kind, before, after);
}

static gnl_tensor *translate_roll(translation *t, const struct ggml_tensor *node) {
    return gnl_roll(translate_source(t, node->src[0]), node->op_params);
}

static gnl_tensor *translate_upscale(translation *t, const struct ggml_tensor *node) {
    int32_t flags = node->op_params[0], mode = flags & 0xff;
    gnl_filter filter = mode == GGML_SCALE_MODE_NEAREST ? GNL_FILTER_NEAREST : GNL_FILTER_BICUBIC;
    if (mode == GGML_SCALE_MODE_BILINEAR)
        filter = flags & GGML_SCALE_FLAG_ANTIALIAS ? GNL_FILTER_ANTIALIASED : GNL_FILTER_BILINEAR;
    if (mode > GGML_SCALE_MODE_BICUBIC)
        return NULL;
    gnl_shape shape = SHAPE((uint32_t)node->ne[0], (uint32_t)node->ne[1], (uint32_t)node->ne[2], (uint32_t)node->ne[3]);
    return gnl_resize(translate_source(t, node->src[0]), shape, filter, flags & GGML_SCALE_FLAG_ALIGN_CORNERS);
}

static gnl_tensor *translate_triangle(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *x = translate_source(t, node->src[0]);
    int32_t kind = node->op_params[0];
    if (kind == GGML_TRI_TYPE_UPPER || kind == GGML_TRI_TYPE_UPPER_DIAG)
        return gnl_upper_triangle(x, kind == GGML_TRI_TYPE_UPPER, 0);
    return gnl_lower_triangle(x, kind == GGML_TRI_TYPE_LOWER ? -1 : 0, 0);
}

static gnl_tensor *translate_diagonal_mask(translation *t, const struct ggml_tensor *node) {
    float fill = strcmp(ggml_op_name(node->op), "DIAG_MASK_INF") == 0 ? -INFINITY : 0;
    return gnl_lower_triangle(translate_source(t, node->src[0]), node->op_params[0], fill);
}

static gnl_tensor *translate_diagonal(translation *t, const struct ggml_tensor *node) {
    return gnl_diagonal(translate_source(t, node->src[0]));
}

const translation_rule layout_rules[] = {
    {"CONCAT", translate_concat},
    {"PAD", translate_pad},
    {"PAD_REFLECT_1D", translate_pad},
    {"ROLL", translate_roll},
    {"UPSCALE", translate_upscale},
    {"TRI", translate_triangle},
    {"DIAG_MASK_INF", translate_diagonal_mask},
    {"DIAG_MASK_ZERO", translate_diagonal_mask},
    {"DIAG", translate_diagonal},
    {NULL, NULL},
};
