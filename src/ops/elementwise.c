#include "base/numbers.h"
#include "ops/op.h"
#include "ops/ops.h"

typedef struct elementwise {
    const char *expression; // WGSL, of a, b and constant
    float constant;
} elementwise;

static void generate(kernel *k, const gnl_tensor *node) {
    const elementwise *parameters = node->parameters;
    wgsl_set_string(&k->values, "EXPRESSION", parameters->expression);
    kernel_set(k, "BINARY", node->op->operands == 2);
    kernel_set_float(k, "CONSTANT", parameters->constant);
    kernel_expand(k, "ops/elementwise.wgsl");
}

static void generate_copy(kernel *k, const gnl_tensor *node) {
    op_write(k, "target", node->target);
    kernel_expand(k, "ops/copy.wgsl");
}

static const op add_op = {.name = "add", .kind = OP_POINTWISE, .generate = generate, .operands = 2};
const op op_mul = {.name = "mul", .kind = OP_POINTWISE, .generate = generate, .operands = 2};
static const op scale_op = {.name = "scale", .kind = OP_POINTWISE, .generate = generate, .operands = 1};
static const op silu_op = {.name = "silu", .kind = OP_POINTWISE, .generate = generate, .operands = 1};
static const op gelu_op = {.name = "gelu", .kind = OP_POINTWISE, .generate = generate, .operands = 1};
static const op cap_op = {.name = "soft_cap", .kind = OP_POINTWISE, .generate = generate, .operands = 1};
static const op gate_op = {.name = "gate", .kind = OP_POINTWISE, .generate = generate, .operands = 2};
static const op copy_op = {.name = "copy", .kind = OP_STORE, .generate = generate_copy, .operands = 1};

// The widest axis of a tensor that is too large to bind, or -1. Alignment may add to either end of a binding.
static int axis_to_split(const gnl_tensor *tensor) {
    if (!tensor ||
        tensor_span_bytes(tensor) + 2 * (uint64_t)GPU_BINDING_ALIGNMENT <= tensor->graph->caps.max_binding_bytes)
        return -1;
    int widest = 0;
    for (int axis = 1; axis < 4; axis++)
        if ((tensor->shape[axis] - 1) * tensor->stride[axis] > (tensor->shape[widest] - 1) * tensor->stride[widest])
            widest = axis;
    return tensor->shape[widest] > 1 ? widest : -1;
}

static gnl_tensor *add_node(const op *operation, elementwise parameters, gnl_tensor *a, gnl_tensor *b) {
    return graph_node(a->graph, &(node_desc){.op = operation,
                                             .shape = tensor_shape_of(a),
                                             .batched = a->batched,
                                             .sources = {a, b},
                                             .parameters = &parameters,
                                             .parameter_bytes = sizeof parameters});
}

// Computes into `target` by halves, until the parts can be bound. With no operation it only copies.
static void apply_in_parts(const op *operation, elementwise parameters, gnl_tensor *target, gnl_tensor *a,
                           gnl_tensor *b) {
    if (!target || !a || a->graph->error.status != GNL_OK)
        return;
    int axis = MAX(axis_to_split(target), MAX(axis_to_split(a), axis_to_split(b)));
    if (axis < 0) {
        gnl_tensor *value = operation ? add_node(operation, parameters, a, b) : a;
        graph_node(a->graph, &(node_desc){.op = &copy_op,
                                          .shape = tensor_shape_of(a),
                                          .batched = a->batched,
                                          .sources = {value},
                                          .target = target});
        return;
    }
    // A `b` that repeats is kept whole, so the cut falls between its repeats.
    uint32_t size = a->shape[axis];
    bool repeats = b && b->shape[axis] < size;
    uint32_t unit = repeats ? b->shape[axis] : 1;
    if (unit == 1 && size >= 8)
        unit = 4;
    uint32_t cuts[3] = {0, size / unit / 2 * unit, size};
    for (int half = 0; half < 2; half++) {
        uint32_t first = cuts[half], count = cuts[half + 1] - first;
        apply_in_parts(operation, parameters, gnl_slice(target, (unsigned)axis, first, count),
                       gnl_slice(a, (unsigned)axis, first, count),
                       repeats ? b : gnl_slice(b, (unsigned)axis, first, count));
    }
}

static gnl_tensor *apply(const op *operation, elementwise parameters, gnl_tensor *a, gnl_tensor *b) {
    if (!a || (operation->operands == 2 && !b))
        return NULL;
    bool fits = op_is_float(a) && (!b || op_is_float(b));
    for (int axis = 0; b && axis < 4; axis++)
        fits &= a->shape[axis] % b->shape[axis] == 0;
    if (!op_require(a->graph, fits,
                    "elementwise ops take float tensors, the second of which repeats to fill the first"))
        return NULL;
    gnl_tensor *result = graph_scratch(a->graph, TENSOR_F32, tensor_shape_of(a));
    if (axis_to_split(result) < 0 && axis_to_split(a) < 0 && axis_to_split(b) < 0)
        return add_node(operation, parameters, a, b);
    apply_in_parts(operation, parameters, result, a, b);
    return result;
}

gnl_tensor *gnl_add(gnl_tensor *a, gnl_tensor *b) {
    return apply(&add_op, (elementwise){.expression = "a + b"}, a, b);
}

gnl_tensor *gnl_mul(gnl_tensor *a, gnl_tensor *b) {
    return apply(&op_mul, (elementwise){.expression = "a * b"}, a, b);
}

gnl_tensor *gnl_scale(gnl_tensor *a, float factor) {
    return apply(&scale_op, (elementwise){"a * constant", factor}, a, NULL);
}

// WGSL leaves the result of an overflow open, so the exponent is capped.
gnl_tensor *gnl_silu(gnl_tensor *a) {
    return apply(&silu_op, (elementwise){.expression = "a / (1 + exp(min(-a, vec4f(80))))"}, a, NULL);
}

// The normal distribution's tail, to 1.5e-7, by formula 26.2.19 of Abramowitz and Stegun.
#define TAIL_BASE(x)                                                                                                   \
    "1 + " x " * (0.049867347 + " x " * (0.0211410061 + " x " * (0.0032776263 + " x " * (0.0000380036 + " x            \
    " * (0.0000488906 + " x " * 0.000005383)))))"

gnl_tensor *gnl_gelu(gnl_tensor *a) {
    const char *expression =
        "max(a, vec4f()) - 0.5 * min(abs(a), vec4f(10)) * pow(" TAIL_BASE("min(abs(a), vec4f(10))") ", vec4f(-16))";
    return apply(&gelu_op, (elementwise){.expression = expression}, a, NULL);
}

// (1 + tanh(y)) / 2 is the sigmoid of 2y. Some drivers' tanh gives NaN for large arguments.
gnl_tensor *gnl_gelu_tanh(gnl_tensor *a) {
    const char *expression =
        "a / (1 + exp(min(-a * (1.5957691216 + 0.0713548163 * min(a * a, vec4f(1e4))), vec4f(80))))";
    return apply(&gelu_op, (elementwise){.expression = expression}, a, NULL);
}

gnl_tensor *gnl_soft_cap(gnl_tensor *a, float cap) {
    return apply(&cap_op, (elementwise){"constant * tanh(clamp(a / constant, vec4f(-10), vec4f(10)))", cap}, a, NULL);
}

gnl_tensor *gnl_gate(gnl_tensor *a, gnl_tensor *b) {
    return apply(&gate_op, (elementwise){.expression = "a / (1 + exp(min(-b, vec4f(80))))"}, a, b);
}

gnl_tensor *gnl_copy(gnl_tensor *target, gnl_tensor *source) {
    if (!target || !source ||
        !op_require(target->graph, op_is_float(target) && op_is_float(source) && tensor_same_shape(target, source),
                    "copy takes two float tensors of one shape"))
        return NULL;
    // Threads would read what others have already overwritten.
    if (tensors_overlap(target, source))
        source = gnl_scale(source, 1);
    apply_in_parts(NULL, (elementwise){0}, target, source, NULL);
    return target;
}
