#include "ops/elementwise.h"

#include "base/numbers.h"

void elementwise_generate(kernel *k, const gnl_tensor *node) {
    static const char *const names[ELEMENTWISE_CONSTANTS] = {"C0", "C1", "C2", "C3"};
    const elementwise *parameters = node->parameters;
    text uses = {0};
    for (int i = 0; i < ELEMENTWISE_CONSTANTS; i++) {
        if (!strstr(parameters->expression, (char[]){'c', (char)('0' + i), 0}))
            continue;
        kernel_pass_float(k, names[i], parameters->constants[i]);
        text_printf(&uses, "let c%d = %s; ", i, wgsl_find(&k->values, span_of(names[i]))->string);
    }
    kernel_set_text(k, "CONSTANTS", &uses);
    wgsl_set_string(&k->values, "EXPRESSION", parameters->expression);
    kernel_set(k, "OPERANDS", node->op->operands);
    kernel_expand(k, "ops/elementwise.wgsl");
}

static void generate_copy(kernel *k, const gnl_tensor *node) {
    op_write(k, "target", node->target);
    kernel_expand(k, "ops/copy.wgsl");
}

static const op add_op = ELEMENTWISE_OP("add", 2), gate_op = ELEMENTWISE_OP("gate", 2);
const op op_mul = ELEMENTWISE_OP("mul", 2);
static const op scale_op = ELEMENTWISE_OP("scale", 1), silu_op = ELEMENTWISE_OP("silu", 1);
static const op gelu_op = ELEMENTWISE_OP("gelu", 1), cap_op = ELEMENTWISE_OP("soft_cap", 1);
static const op same_op = ELEMENTWISE_OP("same", 1);
static const op copy_op = {
    .name = "copy", .kind = OP_STORE, .generate = generate_copy, .operands = 1, .keeps_places = true};

// Alignment may add to either end of a binding.
int op_axis_to_split(const gnl_tensor *tensor) {
    if (!tensor ||
        tensor_span_bytes(tensor) + 2 * (uint64_t)GPU_BINDING_ALIGNMENT <= tensor->graph->caps.max_binding_bytes)
        return -1;
    int widest = 0;
    for (int axis = 1; axis < 4; axis++)
        if ((tensor->shape[axis] - 1) * tensor->stride[axis] > (tensor->shape[widest] - 1) * tensor->stride[widest])
            widest = axis;
    return tensor->shape[widest] > 1 ? widest : -1;
}

static gnl_tensor *add_node(const op *operation, elementwise parameters, const gnl_tensor *like, gnl_tensor *a,
                            gnl_tensor *b) {
    return graph_node(like->graph, &(node_desc){.op = operation,
                                                .type = parameters.type,
                                                .shape = tensor_shape_of(like),
                                                .batched = a && a->batched,
                                                .sources = {a, b},
                                                .parameters = &parameters,
                                                .parameter_bytes = sizeof parameters});
}

// The part of an operand that meets `count` places from `first`, which lie within one repeat or cover whole ones.
static gnl_tensor *operand_part(gnl_tensor *operand, int axis, uint32_t first, uint32_t count) {
    if (!operand || operand->shape[axis] <= count)
        return operand;
    return gnl_slice(operand, (unsigned)axis, first % operand->shape[axis], count);
}

// Computes into `target` by halves, until the parts can be bound. With no operation it only copies.
static void apply_in_parts(const op *operation, elementwise parameters, gnl_tensor *target, gnl_tensor *a,
                           gnl_tensor *b) {
    if (!target || target->graph->error.status != GNL_OK)
        return;
    int axis = MAX(op_axis_to_split(target), MAX(op_axis_to_split(a), op_axis_to_split(b)));
    if (axis < 0) {
        gnl_tensor *value = operation ? add_node(operation, parameters, target, a, b) : a;
        graph_node(target->graph, &(node_desc){.op = &copy_op,
                                               .shape = tensor_shape_of(target),
                                               .batched = a && a->batched,
                                               .sources = {value},
                                               .target = target});
        return;
    }
    // An operand that repeats is kept whole, so the cut falls between its repeats.
    uint32_t size = target->shape[axis];
    uint32_t unit =
        MAX(a && a->shape[axis] < size ? a->shape[axis] : 1, b && b->shape[axis] < size ? b->shape[axis] : 1);
    if (unit == 1 && size >= 8)
        unit = 4;
    uint32_t cuts[3] = {0, size / unit / 2 * unit, size};
    for (int half = 0; half < 2; half++) {
        uint32_t first = cuts[half], count = cuts[half + 1] - first;
        apply_in_parts(operation, parameters, gnl_slice(target, (unsigned)axis, first, count),
                       operand_part(a, axis, first, count), operand_part(b, axis, first, count));
    }
}

gnl_tensor *elementwise_fill(gnl_graph *graph, const op *operation, elementwise parameters, tensor_shape shape,
                             gnl_tensor *a, gnl_tensor *b) {
    gnl_tensor *result = graph_scratch(graph, parameters.type, shape);
    if (!result)
        return NULL;
    if (op_axis_to_split(result) < 0 && op_axis_to_split(a) < 0 && op_axis_to_split(b) < 0)
        return add_node(operation, parameters, result, a, b);
    apply_in_parts(operation, parameters, result, a, b);
    return result;
}

gnl_tensor *elementwise_apply(const op *operation, elementwise parameters, gnl_tensor *a, gnl_tensor *b) {
    if (!a || (operation->operands == 2 && !b))
        return NULL;
    if (!op_is_float(a) || (b && !op_is_float(b)))
        return GRAPH_FAIL(a->graph, GNL_ERROR_ARGUMENT, "%s takes floats, not %s; cast it first", operation->name,
                          TENSOR_TEXT(op_is_float(a) ? b : a));
    tensor_shape shape = tensor_shape_of(a);
    for (int axis = 0; b && axis < 4; axis++) {
        shape.sizes[axis] = MAX(a->shape[axis], b->shape[axis]);
        if (shape.sizes[axis] % MIN(a->shape[axis], b->shape[axis]))
            return GRAPH_FAIL(a->graph, GNL_ERROR_ARGUMENT,
                              "%s got %s and %s, but along axis %d neither repeats to fill the other", operation->name,
                              TENSOR_TEXT(a), TENSOR_TEXT(b), axis);
    }
    return elementwise_fill(a->graph, operation, parameters, shape, a, b);
}

gnl_tensor *gnl_add(gnl_tensor *a, gnl_tensor *b) {
    return elementwise_apply(&add_op, (elementwise){.expression = "a + b"}, a, b);
}

gnl_tensor *gnl_mul(gnl_tensor *a, gnl_tensor *b) {
    return elementwise_apply(&op_mul, (elementwise){.expression = "a * b"}, a, b);
}

gnl_tensor *gnl_scale(gnl_tensor *a, float factor) {
    return elementwise_apply(&scale_op, (elementwise){.expression = "a * c0", .constants = {factor}}, a, NULL);
}

// WGSL leaves the result of an overflow open, so the exponent is capped.
gnl_tensor *gnl_silu(gnl_tensor *a) {
    return elementwise_apply(&silu_op, (elementwise){.expression = "a / (1 + exp(min(-a, vec4f(80))))"}, a, NULL);
}

// The normal distribution's tail, to 1.5e-7, by formula 26.2.19 of Abramowitz and Stegun.
#define TAIL_BASE(x)                                                                                                   \
    "1 + " x " * (0.049867347 + " x " * (0.0211410061 + " x " * (0.0032776263 + " x " * (0.0000380036 + " x            \
    " * (0.0000488906 + " x " * 0.000005383)))))"
#define TAIL(x) "(0.5 * pow(" TAIL_BASE(x) ", vec4f(-16)))"
#define SIZE "min(abs(a), vec4f(10))"

gnl_tensor *gnl_gelu(gnl_tensor *a) {
    const char *expression = KEEPING_NAN("a", "max(a, vec4f()) - " SIZE " * " TAIL(SIZE));
    return elementwise_apply(&gelu_op, (elementwise){.expression = expression}, a, NULL);
}

// (1 + tanh(y)) / 2 is the sigmoid of 2y. Some drivers' tanh gives NaN for large arguments.
gnl_tensor *gnl_gelu_tanh(gnl_tensor *a) {
    const char *expression =
        "a / (1 + exp(min(-a * (1.5957691216 + 0.0713548163 * min(a * a, vec4f(1e4))), vec4f(80))))";
    return elementwise_apply(&gelu_op, (elementwise){.expression = expression}, a, NULL);
}

gnl_tensor *gnl_soft_cap(gnl_tensor *a, float cap) {
    const char *expression = KEEPING_NAN("a", "c0 * tanh(clamp(a / c0, vec4f(-10), vec4f(10)))");
    return elementwise_apply(&cap_op, (elementwise){.expression = expression, .constants = {cap}}, a, NULL);
}

gnl_tensor *gnl_gate(gnl_tensor *a, gnl_tensor *b) {
    const char *expression = KEEPING_NAN("b", "a / (1 + exp(min(-b, vec4f(80))))");
    return elementwise_apply(&gate_op, (elementwise){.expression = expression}, a, b);
}

gnl_tensor *op_as_bits(gnl_tensor *tensor) {
    if (!tensor || !op_is_integer(tensor))
        return tensor;
    gnl_tensor *view = graph_view(tensor);
    if (view)
        view->type = TENSOR_F32;
    return view;
}

gnl_tensor *gnl_copy(gnl_tensor *target, gnl_tensor *source) {
    if (!op_has_operands(target, source))
        return NULL;
    if (!tensor_has_elements(target) || !tensor_has_elements(source) || !tensor_same_shape(target, source))
        return GRAPH_FAIL(target->graph, GNL_ERROR_ARGUMENT,
                          "copy got the target %s and the source %s, but takes one shape, and no quantized type",
                          TENSOR_TEXT(target), TENSOR_TEXT(source));
    for (int axis = 0; axis < 4; axis++)
        if (!op_require(target->graph, target->shape[axis] == 1 || target->stride[axis],
                        "the target of a copy cannot be a view that repeats"))
            return NULL;
    if (tensors_coincide(target, source))
        return target;
    gnl_tensor *written = target;
    if (op_is_integer(target) && op_is_integer(source)) {
        written = op_as_bits(target);
        source = op_as_bits(source);
    }
    // Threads would read what others have already overwritten.
    if (source && tensors_overlap(target, source))
        source = elementwise_fill(target->graph, &same_op, (elementwise){.expression = "a"}, tensor_shape_of(source),
                                  source, NULL);
    apply_in_parts(NULL, (elementwise){0}, written, source, NULL);
    return target->graph->error.status == GNL_OK ? target : NULL;
}
