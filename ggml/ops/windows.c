// Convolutions, im2col and pooling.
#include "ops/strided/window.h"
#include "translator.h"

// From parameters that list the strides, then the paddings, then the dilations, `listed` of each.
static gnl_window window_of(const struct ggml_tensor *node, uint32_t axes, uint32_t listed) {
    gnl_window window = {.axes = axes, .channels = axes == 3 ? (uint32_t)node->op_params[9] : 0};
    for (uint32_t axis = 0; axis < axes; axis++) {
        window.size[axis] = (uint32_t)node->src[0]->ne[axis];
        window.stride[axis] = (uint32_t)node->op_params[axis];
        window.padding[axis] = (uint32_t)node->op_params[listed + axis];
        window.dilation[axis] = (uint32_t)node->op_params[2 * listed + axis];
    }
    return window;
}

static gnl_tensor *translate_im2col(translation *t, const struct ggml_tensor *node) {
    gnl_window window =
        node->op == GGML_OP_IM2COL ? window_of(node, node->op_params[6] ? 2 : 1, 2) : window_of(node, 3, 3);
    return window_columns(translate_source(t, node->src[1]), window,
                          node->type == GGML_TYPE_F16 ? TENSOR_F16 : TENSOR_F32);
}

static gnl_tensor *translate_conv(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *filters = translate_source(t, node->src[0]), *x = translate_source(t, node->src[1]);
    uint32_t stride = (uint32_t)node->op_params[0];
    switch (node->op) {
    case GGML_OP_CONV_2D:
        return gnl_conv(filters, x, window_of(node, 2, 2));
    case GGML_OP_CONV_3D:
        return gnl_conv(filters, x, window_of(node, 3, 3));
    case GGML_OP_CONV_2D_DW:
        return gnl_conv_depthwise(filters, x, window_of(node, 2, 2));
    case GGML_OP_CONV_TRANSPOSE_1D:
        return gnl_conv_transposed(filters, x, window_of(node, 1, 1));
    default:
        return gnl_conv_transposed(filters, x, (gnl_window){.axes = 2, .stride = {stride, stride}});
    }
}

static gnl_tensor *translate_ssm_conv(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *filters = gnl_transpose(translate_source(t, node->src[1]), 1, 2);
    return gnl_transpose(gnl_conv_depthwise(filters, translate_source(t, node->src[0]), (gnl_window){.axes = 1}), 0, 1);
}

static gnl_tensor *translate_col2im(translation *t, const struct ggml_tensor *node) {
    const int32_t *numbers = node->op_params;
    return gnl_overlap_add(translate_source(t, node->src[0]), (uint32_t)numbers[1], (uint32_t)numbers[0],
                           (uint32_t)numbers[2]);
}

// The parameters are the kind, then the sizes, strides and paddings.
static gnl_tensor *translate_pool(translation *t, const struct ggml_tensor *node) {
    int axes = node->op == GGML_OP_POOL_2D ? 2 : 1;
    gnl_window window = {.axes = 2, .size = {1, 1}};
    for (int axis = 0; axis < axes; axis++) {
        window.size[axis] = (uint32_t)node->op_params[1 + axis];
        window.stride[axis] = (uint32_t)node->op_params[1 + axes + axis];
        window.padding[axis] = (uint32_t)node->op_params[1 + 2 * axes + axis];
    }
    gnl_pool_kind mean = axes == 2 ? GNL_POOL_MEAN : GNL_POOL_MEAN_INSIDE;
    return gnl_pool(translate_source(t, node->src[0]), node->op_params[0] == GGML_OP_POOL_MAX ? GNL_POOL_MAX : mean,
                    window);
}

const translation_rule window_rules[] = {
    {"IM2COL", translate_im2col},          {"IM2COL_3D", translate_im2col},       {"COL2IM_1D", translate_col2im},
    {"CONV_2D", translate_conv},           {"CONV_3D", translate_conv},           {"CONV_2D_DW", translate_conv},
    {"CONV_TRANSPOSE_1D", translate_conv}, {"CONV_TRANSPOSE_2D", translate_conv}, {"SSM_CONV", translate_ssm_conv},
    {"POOL_1D", translate_pool},           {"POOL_2D", translate_pool},           {NULL, NULL},
};
