// Softmax, attention and position embeddings.
#include "translator.h"

#include <math.h>

static gnl_scores scores_of(translation *t, const struct ggml_tensor *node, int mask) {
    return (gnl_scores){.scale = float_parameter(node, 0),
                        .alibi = float_parameter(node, 1),
                        .mask = translate_source(t, node->src[mask]),
                        .sinks = translate_source(t, node->src[mask + 1])};
}

static gnl_tensor *translate_softmax(translation *t, const struct ggml_tensor *node) {
    return gnl_softmax(translate_source(t, node->src[0]), scores_of(t, node, 1));
}

static gnl_tensor *translate_attention(translation *t, const struct ggml_tensor *node) {
    gnl_scores scores = scores_of(t, node, 3);
    scores.soft_cap = float_parameter(node, 2);
    return gnl_attend(translate_source(t, node->src[0]), translate_source(t, node->src[1]),
                      translate_source(t, node->src[2]), scores);
}

// The matrix, with a row for each token, that a tensor of heads is a reshape of; or NULL.
static const struct ggml_tensor *joined_heads(const struct ggml_tensor *x) {
    const struct ggml_tensor *matrix = x->view_src;
    bool same = matrix && ggml_is_contiguous(x) && ggml_is_contiguous(matrix) && ggml_is_matrix(matrix) &&
                matrix->type == x->type && matrix->ne[0] == x->ne[0] * x->ne[1] && matrix->ne[1] == x->ne[2] &&
                x->ne[3] == 1;
    return same ? matrix : NULL;
}

static gnl_tensor *translate_rope(translation *t, const struct ggml_tensor *node) {
    enum {
        COLUMNS = 1,
        MODE,
        TRAINED_CONTEXT = 4,
        BASE,
        SCALE,
        EXTRAPOLATION,
        MAGNITUDE,
        FAST,
        SLOW,
        SECTIONS,
        FIRST = 15
    };
    static const int32_t modes[] = {[GNL_ROTARY_ADJACENT] = GGML_ROPE_TYPE_NORMAL,
                                    [GNL_ROTARY_HALVES] = GGML_ROPE_TYPE_NEOX,
                                    [GNL_ROTARY_SECTIONS] = GGML_ROPE_TYPE_MROPE,
                                    [GNL_ROTARY_INTERLEAVED] = GGML_ROPE_TYPE_IMROPE,
                                    [GNL_ROTARY_VISION] = GGML_ROPE_TYPE_VISION};
    const int32_t *numbers = node->op_params;
    gnl_rotary_desc desc = {.first = (uint32_t)numbers[FIRST],
                            .base = float_parameter(node, BASE),
                            .divisors = translate_source(t, node->src[2]),
                            .slowdown = float_parameter(node, SCALE),
                            .magnitude = float_parameter(node, MAGNITUDE),
                            .spared = float_parameter(node, EXTRAPOLATION),
                            .inverse = node->op == GGML_OP_ROPE_BACK};
    while (desc.kind <= GNL_ROTARY_VISION && modes[desc.kind] != numbers[MODE])
        desc.kind++;
    desc.columns = (uint32_t)numbers[COLUMNS] * (desc.kind == GNL_ROTARY_VISION ? 2 : 1);
    memcpy(desc.sections, &numbers[SECTIONS], sizeof desc.sections);
    if (desc.slowdown == 0 || desc.magnitude == 0) // gunnel would take them for 1
        return NULL;
    if (desc.spared != 0) {
        ggml_rope_yarn_corr_dims(numbers[COLUMNS], numbers[TRAINED_CONTEXT], desc.base, float_parameter(node, FAST),
                                 float_parameter(node, SLOW), desc.ramp);
        desc.magnitude *= 1 - 0.1F * logf(desc.slowdown);
    }
    // On the matrix, the rotation can join the product that makes it.
    const struct ggml_tensor *matrix = ggml_is_contiguous(node) ? joined_heads(node->src[0]) : NULL;
    desc.head_size = matrix ? (uint32_t)node->ne[0] : 0;
    return gnl_rotary(translate_source(t, matrix ? matrix : node->src[0]), translate_source(t, node->src[1]), desc);
}

static gnl_tensor *translate_timestep_embedding(translation *t, const struct ggml_tensor *node) {
    if (node->ne[0] != node->op_params[0])
        return NULL;
    return gnl_timestep_embedding(translate_source(t, node->src[0]), (uint32_t)node->ne[0], (float)node->op_params[1]);
}

const translation_rule attention_rules[] = {
    {"SOFT_MAX", translate_softmax},
    {"FLASH_ATTN_EXT", translate_attention},
    {"ROPE", translate_rope},
    {"ROPE_BACK", translate_rope},
    {"TIMESTEP_EMBEDDING", translate_timestep_embedding},
    {NULL, NULL},
};
