// Functions of one element at a time, gated units and optimizer steps.
#include "translator.h"

#include <math.h>

static gnl_tensor *source(translation *t, const struct ggml_tensor *node, int index) {
    return translate_source(t, node->src[index]);
}

static gnl_tensor *gelu_quick(gnl_tensor *x) {
    return gnl_swish(x, 1.702F);
}

// clang-format off
#define UNARY_OPS(X)                                                                                                   \
    X(ABS, gnl_abs) X(SGN, gnl_sign) X(NEG, gnl_neg) X(STEP, gnl_step) X(TANH, gnl_tanh) X(ELU, gnl_elu)               \
    X(RELU, gnl_relu) X(SIGMOID, gnl_sigmoid) X(GELU, gnl_gelu_tanh) X(GELU_QUICK, gelu_quick) X(GELU_ERF, gnl_gelu)   \
    X(SILU, gnl_silu) X(HARDSWISH, gnl_hard_swish) X(HARDSIGMOID, gnl_hard_sigmoid) X(EXP, gnl_exp)                    \
    X(EXPM1, gnl_expm1) X(SOFTPLUS, gnl_softplus) X(FLOOR, gnl_floor) X(CEIL, gnl_ceil) X(ROUND, gnl_round)            \
    X(TRUNC, gnl_trunc) X(SQR, gnl_square) X(SQRT, gnl_sqrt) X(LOG, gnl_log) X(SIN, gnl_sin) X(COS, gnl_cos)
#define BINARY_OPS(X) X(ADD, gnl_add) X(ADD1, gnl_add) X(SUB, gnl_sub) X(MUL, gnl_mul) X(DIV, gnl_div)
#define GATED_OPS(X)                                                                                                   \
    X(REGLU, gnl_relu) X(GEGLU, gnl_gelu_tanh) X(GEGLU_ERF, gnl_gelu) X(GEGLU_QUICK, gelu_quick) X(SWIGLU, gnl_silu)
// clang-format on

// The operand that is activated, or the one that multiplies it. One source holds both, as the halves of its rows.
static gnl_tensor *gated_operand(translation *t, const struct ggml_tensor *node, bool activated) {
    if (node->src[1])
        return source(t, node, !activated);
    uint32_t width = (uint32_t)node->ne[0];
    bool swapped = node->op_params[1];
    return gnl_slice(source(t, node, 0), 0, activated == swapped ? width : 0, width);
}

#define DEFINE(name, value)                                                                                            \
    static gnl_tensor *translate_##name(translation *t, const struct ggml_tensor *node) {                              \
        return value;                                                                                                  \
    }
#define DEFINE_UNARY(name, function) DEFINE(name, function(source(t, node, 0)))
#define DEFINE_BINARY(name, function) DEFINE(name, function(source(t, node, 0), source(t, node, 1)))
#define DEFINE_GATED(name, function)                                                                                   \
    DEFINE(name, gnl_mul(function(gated_operand(t, node, true)), gated_operand(t, node, false)))

UNARY_OPS(DEFINE_UNARY)
BINARY_OPS(DEFINE_BINARY)
GATED_OPS(DEFINE_GATED)

static gnl_tensor *translate_scale(translation *t, const struct ggml_tensor *node) {
    return gnl_affine(source(t, node, 0), float_parameter(node, 0), float_parameter(node, 1));
}

static gnl_tensor *translate_clamp(translation *t, const struct ggml_tensor *node) {
    return gnl_clamp(source(t, node, 0), float_parameter(node, 0), float_parameter(node, 1));
}

static gnl_tensor *translate_leaky_relu(translation *t, const struct ggml_tensor *node) {
    return gnl_leaky_relu(source(t, node, 0), float_parameter(node, 0));
}

static gnl_tensor *translate_xielu(translation *t, const struct ggml_tensor *node) {
    return gnl_xielu(source(t, node, 0), float_parameter(node, 1), float_parameter(node, 2), float_parameter(node, 3),
                     float_parameter(node, 4));
}

static gnl_tensor *translate_swiglu_oai(translation *t, const struct ggml_tensor *node) {
    float limit = float_parameter(node, 3);
    gnl_tensor *factor = gnl_affine(gnl_clamp(gated_operand(t, node, false), -limit, limit), 1, 1);
    return gnl_mul(gnl_swish(gnl_clamp(gated_operand(t, node, true), -INFINITY, limit), float_parameter(node, 2)),
                   factor);
}

static gnl_tensor *translate_swiglu_clamp(translation *t, const struct ggml_tensor *node) {
    float limit = float_parameter(node, 3);
    gnl_tensor *factor = gnl_clamp(gated_operand(t, node, false), -limit, limit);
    return gnl_mul(gnl_silu(gnl_clamp(gated_operand(t, node, true), -INFINITY, limit)), factor);
}

static gnl_tensor *translate_silu_back(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *x = source(t, node, 1);
    gnl_tensor *slope = gnl_gate(gnl_affine(gnl_mul(gnl_sigmoid(gnl_neg(x)), x), 1, 1), x);
    return gnl_mul(slope, source(t, node, 0));
}

static gnl_tensor *translate_fill(translation *t, const struct ggml_tensor *node) {
    if (ggml_nelements(node) > UINT32_MAX)
        return NULL;
    return gnl_fill(translation_graph(t), shape_of(node), float_parameter(node, 0));
}

static gnl_tensor *translate_arange(translation *t, const struct ggml_tensor *node) {
    return gnl_arange(translation_graph(t), (uint32_t)node->ne[0], float_parameter(node, 0), float_parameter(node, 2));
}

// An optimizer's settings are the elements of a tensor.
static gnl_tensor *setting(gnl_tensor *settings, uint32_t index) {
    return gnl_slice(settings, 0, index, 1);
}

static gnl_tensor *descend(gnl_tensor *weights, gnl_tensor *direction, gnl_tensor *rate, gnl_tensor *decay) {
    gnl_tensor *kept = gnl_affine(gnl_mul(rate, decay), -1, 1), *change = gnl_mul(direction, rate);
    return gnl_sub(gnl_mul(weights, kept), change);
}

static gnl_tensor *translate_sgd(translation *t, const struct ggml_tensor *node) {
    gnl_tensor *settings = source(t, node, 2);
    return descend(source(t, node, 0), source(t, node, 1), setting(settings, 0), setting(settings, 1));
}

static gnl_tensor *update_average(gnl_tensor *average, gnl_tensor *sample, gnl_tensor *beta) {
    gnl_tensor *share = gnl_mul(sample, gnl_affine(beta, -1, 1));
    return gnl_copy(average, gnl_add(gnl_mul(average, beta), share));
}

static gnl_tensor *translate_adamw(translation *t, const struct ggml_tensor *node) {
    enum { RATE, BETA_1, BETA_2, EPSILON, DECAY, CORRECTION_1, CORRECTION_2 };
    gnl_tensor *gradient = source(t, node, 1), *settings = source(t, node, 4);
    gnl_tensor *mean = update_average(source(t, node, 2), gradient, setting(settings, BETA_1));
    gnl_tensor *power = update_average(source(t, node, 3), gnl_square(gradient), setting(settings, BETA_2));
    gnl_tensor *spread = gnl_add(gnl_sqrt(gnl_mul(power, setting(settings, CORRECTION_2))), setting(settings, EPSILON));
    gnl_tensor *direction = gnl_div(gnl_mul(mean, setting(settings, CORRECTION_1)), spread);
    return descend(source(t, node, 0), direction, setting(settings, RATE), setting(settings, DECAY));
}

#define RULE(name, function) {#name, translate_##name},

const translation_rule elementwise_rules[] = {
    {"SCALE", translate_scale},           {"CLAMP", translate_clamp},
    {"LEAKY_RELU", translate_leaky_relu}, {"XIELU", translate_xielu},
    {"SWIGLU_OAI", translate_swiglu_oai}, {"SWIGLU_CLAMP", translate_swiglu_clamp},
    {"SILU_BACK", translate_silu_back},   {"FILL", translate_fill},
    {"ARANGE", translate_arange},         {"OPT_STEP_SGD", translate_sgd},
    {"OPT_STEP_ADAMW", translate_adamw},  UNARY_OPS(RULE) BINARY_OPS(RULE) GATED_OPS(RULE){NULL, NULL},
};
