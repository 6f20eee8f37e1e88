// Copies, repeats, and moves of rows.
#include "ops/strided/views.h"
#include "translator.h"

// The whole of a quantized tensor, in its own shape.
static gnl_tensor *translate_batch_of_weights(translation *t, const struct ggml_tensor *tensor) {
    gnl_tensor *weights = ggml_is_quantized(tensor->type) ? translate_weights(t, tensor) : NULL;
    if (weights)
        memcpy(weights->shape, shape_of(tensor).sizes, sizeof weights->shape);
    return weights;
}

// Narrower sources often lie halfway between two levels, where the last bit of a division decides.
static bool rounds_as_ggml(const struct ggml_tensor *node) {
    return !ggml_is_quantized(node->type) || node->src[0]->type == GGML_TYPE_F32;
}

static gnl_tensor *translate_copy(translation *t, const struct ggml_tensor *node) {
    if (!ggml_is_quantized(node->type)) {
        gnl_tensor *value = translate_source(t, node->src[0]);
        return ggml_is_contiguous(node) ? value : gnl_reshape(value, shape_of(node));
    }
    if (!rounds_as_ggml(node))
        return NULL;
    gnl_tensor *target = translate_batch_of_weights(t, node);
    return gnl_quantize_into(target, gnl_reshape(translate_source(t, node->src[0]), shape_of(node)));
}

// SET and ACC change a window on a copy of their first source.
static gnl_tensor *translate_window(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *patch = translate_source(t, node->src[1]), *earlier = translate_source(t, node->src[0]);
    gnl_tensor *target = gnl_copy(translate_target(t, node), earlier);
    if (!target || !patch || !ggml_is_contiguous(node))
        return NULL;
    const int32_t *bytes = node->op_params;
    tensor_layout layout = {target->type,
                            tensor_shape_of(patch),
                            (uint32_t)bytes[3],
                            {node->nb[0], (uint32_t)bytes[0], (uint32_t)bytes[1], (uint32_t)bytes[2]}};
    gnl_tensor *window = graph_view_as(target, layout);
    return gnl_copy(window, node->op == GGML_OP_ACC ? gnl_add(window, patch) : patch) ? target : NULL;
}

static gnl_tensor *translate_repeat(translation *t, const struct ggml_tensor *node) {
    return gnl_repeat(translate_source(t, node->src[0]), shape_of(node));
}

static gnl_tensor *translate_repeat_back(translation *t, const struct ggml_tensor *node) {
    return gnl_sum_repeats(translate_source(t, node->src[0]), shape_of(node));
}

static gnl_tensor *translate_get_rows(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *weights = translate_batch_of_weights(t, node->src[0]);
    return gnl_gather_rows(weights ? weights : translate_source(t, node->src[0]), translate_indices(t, node->src[1]));
}

static gnl_tensor *translate_get_rows_back(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *listed = gnl_slice(translate_source(t, node->src[0]), 1, 0, (uint32_t)node->src[1]->ne[0]);
    return gnl_sum_rows_by_id(listed, translate_indices(t, node->src[1]), (uint32_t)node->ne[1]);
}

static gnl_tensor *translate_set_rows(translation *t, const struct ggml_tensor *node) {
    if (!rounds_as_ggml(node))
        return NULL;
    gnl_tensor *target =
        ggml_is_quantized(node->type) ? translate_batch_of_weights(t, node) : translate_target(t, node);
    return gnl_scatter_rows(target, translate_source(t, node->src[0]), translate_indices(t, node->src[1]));
}

static gnl_tensor *translate_add_id(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *rows = gnl_gather_rows(translate_source(t, node->src[1]), translate_indices(t, node->src[2]));
    return gnl_add(rows, translate_source(t, node->src[0]));
}

const translation_rule copy_rules[] = {
    {"DUP", translate_copy},
    {"CPY", translate_copy},
    {"CONT", translate_copy},
    {"SET", translate_window},
    {"ACC", translate_window},
    {"REPEAT", translate_repeat},
    {"REPEAT_BACK", translate_repeat_back},
    {"GET_ROWS", translate_get_rows},
    {"GET_ROWS_BACK", translate_get_rows_back},
    {"SET_ROWS", translate_set_rows},
    {"ADD_ID", translate_add_id},
    {NULL, NULL},
};
