// The elementwise operations that language models do not need. WGSL leaves the result of an overflow open, so
// exponents are capped.
#include "ops/elementwise.h"
#include "ops/strided/gather/gather.h"

#include <math.h>

// Defines the body of a gnl_ function of `count` operands. Its constants follow the expression.
#define APPLY(name, count, a, b, wgsl, ...)                                                                            \
    static const op operation = ELEMENTWISE_OP(name, count);                                                           \
    return elementwise_apply(&operation, (elementwise){.expression = (wgsl), .constants = {__VA_ARGS__}}, a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): these are definitions, not expressions.
#define UNARY(name, wgsl)                                                                                              \
    gnl_tensor *gnl_##name(gnl_tensor *a) {                                                                            \
        APPLY(#name, 1, a, NULL, KEEPING_NAN("a", wgsl), INFINITY);                                                    \
    }

#define BINARY(name, wgsl)                                                                                             \
    gnl_tensor *gnl_##name(gnl_tensor *a, gnl_tensor *b) {                                                             \
        APPLY(#name, 2, a, b, wgsl, 0);                                                                                \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define SIGMOID(x) "(1 / (1 + exp(min(-(" x "), vec4f(80)))))"
#define HARD_SIGMOID "saturate(a / 6 + 0.5)"
// Near zero, the subtraction would cancel every digit.
#define EXPM1(x)                                                                                                       \
    "select(exp(" x ") - 1, " x " * (1 + " x " * (0.5 + " x " * (1.0 / 6 + " x " / 24))), abs(" x ") < vec4f(0.06))"
#define OR_INFINITY(value) "select(" value ", vec4f(c0), a > vec4f(88.72283))"
// GPUs are only accurate from -pi to pi. The first part of 2 pi is short, so that its products are exact.
#define TURNS "round(a * 0.15915494)"
#define ANGLE "fma(" TURNS ", vec4f(-0.0019353072), fma(" TURNS ", vec4f(-6.28125), a))"
#define SMALL "exp(-abs(a))"

BINARY(sub, "a - b")
BINARY(div, "a / b")
BINARY(minimum, KEEPING_NAN("a", KEEPING_NAN("b", "min(a, b)")))
BINARY(maximum, KEEPING_NAN("a", KEEPING_NAN("b", "max(a, b)")))

UNARY(neg, "-a")
UNARY(abs, "abs(a)")
UNARY(sign, "sign(a)")
UNARY(step, "vec4f(a > vec4f())")
UNARY(floor, "floor(a)")
UNARY(ceil, "ceil(a)")
UNARY(round, "trunc(a + sign(a) * 0.49999997)")
UNARY(trunc, "trunc(a)")
UNARY(square, "a * a")
UNARY(sqrt, "sqrt(a)")
UNARY(exp, OR_INFINITY("exp(a)"))
UNARY(expm1, OR_INFINITY(EXPM1("a")))
UNARY(log, "log(a)")
UNARY(sin, "sin(" ANGLE ")")
UNARY(cos, "cos(" ANGLE ")")
UNARY(tanh, "select(tanh(a), sign(a), abs(a) > vec4f(10))")
UNARY(relu, "select(a, vec4f(), a < vec4f())")
UNARY(elu, "select(" EXPM1("a") ", a, a > vec4f())")
UNARY(softplus, "max(a, vec4f()) + select(log(1 + " SMALL "), " SMALL " * (1 - " SMALL " * (0.5 - " SMALL
                " / 3)), abs(a) > vec4f(4))")
UNARY(sigmoid, SIGMOID("a"))
UNARY(hard_sigmoid, HARD_SIGMOID)
UNARY(hard_swish, "a * " HARD_SIGMOID)

gnl_tensor *gnl_affine(gnl_tensor *a, float factor, float offset) {
    APPLY("affine", 1, a, NULL, "a * c0 + c1", factor, offset);
}

gnl_tensor *gnl_clamp(gnl_tensor *a, float least, float most) {
    APPLY("clamp", 1, a, NULL, KEEPING_NAN("a", "max(min(a, vec4f(c1)), vec4f(c0))"), least, most);
}

gnl_tensor *gnl_leaky_relu(gnl_tensor *a, float slope) {
    APPLY("leaky_relu", 1, a, NULL, "select(a, a * c0, a < vec4f())", slope);
}

gnl_tensor *gnl_swish(gnl_tensor *a, float beta) {
    APPLY("swish", 1, a, NULL, "a * " SIGMOID("a * c0"), beta);
}

gnl_tensor *gnl_xielu(gnl_tensor *a, float alpha_n, float alpha_p, float beta, float epsilon) {
    APPLY("xielu", 1, a, NULL, "c2 * a + select(c0 * (" EXPM1("min(a, vec4f(c3))") " - a), c1 * a * a, a > vec4f())",
          alpha_n, alpha_p, beta, epsilon);
}

gnl_tensor *gnl_fill(gnl_graph *graph, gnl_shape shape, float value) {
    static const op operation = ELEMENTWISE_OP("fill", 0);
    elementwise parameters = {.expression = "vec4f(c0)", .constants = {value}};
    return graph ? elementwise_fill(graph, &operation, parameters, shape, NULL, NULL) : NULL;
}

static void generate_arange(kernel *k, const gnl_tensor *node) {
    const float *line = node->parameters;
    kernel_pass_float(k, "START", line[0]);
    kernel_pass_float(k, "INCREMENT", line[1]);
    op_gather(k, node, "ops/strided/gather/arange.wgsl", 1);
}

gnl_tensor *gnl_arange(gnl_graph *graph, uint32_t count, float start, float step) {
    static const op operation = {.name = "arange", .kind = OP_HEAVY, .generate = generate_arange};
    if (!graph || !op_require(graph, count > 0, "arange needs a count of at least 1"))
        return NULL;
    const float line[] = {start, step};
    return graph_node(
        graph,
        &(node_desc){.op = &operation, .shape = SHAPE(count), .parameters = line, .parameter_bytes = sizeof line});
}
