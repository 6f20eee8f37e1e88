#include "kernel/accessors.h"

#include <string.h>

// `functions` ends with NULL. Plans ask this of every operand, so the text is searched only once for them all.
static bool calls_any(const char *code, const kernel_operand *operand, const char *const *functions, bool strictly) {
    size_t name_length = strlen(operand->name);
    for (const char *at = code; (at = strstr(at, operand->name)); at++) {
        const char *called = at + name_length + 1;
        for (size_t i = 0; called[-1] == '_' && functions[i]; i++) {
            size_t length = strlen(functions[i]);
            if (strncmp(called, functions[i], length) == 0 && (!strictly || called[length] == '('))
                return true;
        }
    }
    return false;
}

// A user's code may have spaces or comments before the parenthesis.
static bool body_calls_any(const kernel *k, const kernel_operand *operand, const char *const *functions) {
    return calls_any(text_string(&k->body), operand, functions, !k->user_source) ||
           (k->user_source && calls_any(k->user_source, operand, functions, false));
}

static bool body_calls(const kernel *k, const kernel_operand *operand, const char *function) {
    return body_calls_any(k, operand, (const char *[]){function, NULL});
}

// True when every four columns start on a multiple of four elements.
static bool quads_are_aligned(const gnl_tensor *tensor) {
    bool aligned = tensor->stride[0] == 1 && tensor->shape[0] % 4 == 0 && tensor->offset % 4 == 0;
    for (int axis = 1; axis < 4; axis++)
        aligned &= tensor->shape[axis] == 1 || tensor->stride[axis] % 4 == 0;
    return aligned;
}

static bool writes_half_words(const kernel *k, const kernel_operand *operand) {
    if (!operand->written)
        return false;
    if (tensor_type_bytes(operand->tensor->type) != 2)
        return body_calls(k, operand, "set_half");
    return !quads_are_aligned(operand->tensor) || body_calls(k, operand, "put") || body_calls(k, operand, "put_bits");
}

static bool needs_elements(const kernel *k, const kernel_operand *operand) {
    static const char *const functions[] = {"shape", "index", "place", "at", "bits", "put", "put_bits", NULL};
    tensor_type type = operand->tensor->type;
    bool needed = k->graph->shares_shaders || type == TENSOR_BF16 || type == TENSOR_I32 ||
                  writes_half_words(k, operand) || (type == TENSOR_F16 && k->graph->halves_overflow) ||
                  (type == TENSOR_U32 && (body_calls(k, operand, "load") || body_calls(k, operand, "store")));
    return tensor_has_elements(operand->tensor) && (needed || body_calls_any(k, operand, functions));
}

static void set_row_terms(kernel *k, const kernel_operand *operand) {
    const gnl_tensor *tensor = operand->tensor;
    const uint32_t *frame = operand->frame.sizes;
    uint32_t rows = frame[1] * frame[2] * frame[3], inner = 1;
    text terms = {0};
    for (int axis = 1; axis < 4; inner *= frame[axis++]) {
        if (tensor->shape[axis] == 1)
            continue;
        text_printf(&terms, " + row / %u", inner);
        if (inner * tensor->shape[axis] < rows)
            text_printf(&terms, " %% %u", tensor->shape[axis]);
        text_printf(&terms, " * %u", (uint32_t)tensor->stride[axis]);
    }
    kernel_set_text(k, "ROW_TERMS", &terms);
}

// A shader that is shared knows of a layout only whether its rows are evenly spaced.
static void set_layout(kernel *k, const kernel_operand *operand) {
    const gnl_tensor *tensor = operand->tensor;
    uint32_t strides[4];
    for (int axis = 0; axis < 4; axis++)
        strides[axis] = (uint32_t)tensor->stride[axis];
    kernel_pass_four(k, "SHAPE", tensor->shape);
    kernel_pass_four(k, "STRIDES", strides);
    bool repeats = memcmp(tensor->shape + 1, operand->frame.sizes + 1, 3 * sizeof(uint32_t)) != 0;
    bool even = tensor_rows(tensor) == 1 || (!repeats && tensor_is_even(tensor, 1));
    kernel_set(k, "EVEN_ROWS", even);
    int first = 1;
    while (first < 4 && tensor->shape[first] == 1)
        first++;
    kernel_pass(k, "ROW_STEP", first < 4 ? strides[first] : 0);
    kernel_pass(k, "FRAME_HEIGHT", operand->frame.sizes[1]);
    kernel_pass(k, "FRAME_DEPTH", operand->frame.sizes[2]);
    kernel_set(k, "BRAIN", tensor->type == TENSOR_BF16);
    kernel_set(k, "SIGNED", tensor->type == TENSOR_I32);
    kernel_set(k, "UNSIGNED", tensor->type == TENSOR_U32);
    kernel_set(k, "OVERFLOWS", k->graph->halves_overflow);
}

static bool holds_words(const kernel_binding *binding) {
    return binding->writable || binding->range.bytes % 16;
}

static void expand_accessors(kernel *k, text *source, const kernel_operand *operand, const kernel_binding *binding) {
    const gnl_tensor *tensor = operand->tensor;
    uint64_t skipped = tensor->root->memory.offset + tensor_offset_bytes(tensor) - binding->range.offset;
    size_t scope = k->values.count;
    bool elements = needs_elements(k, operand), floats = tensor->type == TENSOR_F16 || tensor->type == TENSOR_F32;
    wgsl_set_string(&k->values, "T", operand->name);
    kernel_set(k, "BINDING", operand->binding);
    kernel_pass(k, "BASE_BYTES", (uint32_t)skipped);
    kernel_set(k, "VECTORS", !holds_words(binding) && skipped % 16 == 0);
    kernel_set(k, "WORDS", holds_words(binding));
    kernel_set(k, "ATOMIC", binding->atomic);
    kernel_set(k, "WRITTEN", operand->written);
    kernel_set(k, "ELEMENTS", elements);
    kernel_set(k, "FLOATS", floats);
    kernel_set(k, "HALF", tensor->type == TENSOR_F16);
    kernel_set(k, "ALIGNED", quads_are_aligned(tensor));
    kernel_set(k, "SHARED", k->graph->shares_shaders);
    kernel_set(k, "WIDTH", tensor->shape[0]);
    kernel_set(k, "STEP", (int64_t)tensor->stride[0]);
    set_row_terms(k, operand);
    if (elements)
        set_layout(k, operand);
    kernel_expand_into(k, source, "kernel/access.wgsl");
    k->values.count = scope;
}

void kernel_add_accessors(kernel *k, text *source, kernel_binding *bindings, uint32_t binding_count) {
    for (uint32_t i = 0; i < k->operand_count; i++)
        bindings[k->operands[i].binding].atomic |=
            writes_half_words(k, &k->operands[i]) ||
            (k->operands[i].written && !k->user_source && body_calls(k, &k->operands[i], "publish"));
    for (uint32_t i = 0; i < binding_count; i++) {
        const char *item = holds_words(&bindings[i]) ? "u32" : "vec4u";
        text_printf(source, "@group(0) @binding(%u) var<storage, %s> buffer%u: array<%s>;\n", i,
                    bindings[i].writable ? "read_write" : "read", i, bindings[i].atomic ? "atomic<u32>" : item);
    }
    if (k->graph->shares_shaders)
        text_printf(source, "@group(0) @binding(%u) var<storage, read> arguments: array<vec4u, %d>;\n", binding_count,
                    KERNEL_MAX_ARGUMENTS / 4);
    for (uint32_t i = 0; i < k->operand_count; i++)
        expand_accessors(k, source, &k->operands[i], &bindings[k->operands[i].binding]);
}
