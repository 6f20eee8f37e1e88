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
    if (node->src[5]) // a list of the rows to attend to
        return NULL;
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
        UNROUNDED,
        TRAINED_CONTEXT,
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
        // The pairs that turn so often in the trained context.
        for (int end = 0; end < 2; end++) {
            float turns = float_parameter(node, end ? SLOW : FAST);
            desc.ramp[end] = (float)numbers[COLUMNS] * logf((float)numbers[TRAINED_CONTEXT] / (turns * 6.2831853F)) /
                             (2 * logf(desc.base));
        }
        desc.ramp[0] = fmaxf(numbers[UNROUNDED] ? desc.ramp[0] : floorf(desc.ramp[0]), 0);
        desc.ramp[1] = fminf(numbers[UNROUNDED] ? desc.ramp[1] : ceilf(desc.ramp[1]), (float)numbers[COLUMNS] - 1);
        desc.ramp[1] = fmaxf(desc.ramp[1], desc.ramp[0]); // it is infinite when the context is 0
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
