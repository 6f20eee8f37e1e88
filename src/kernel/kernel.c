#include "kernel/kernel.h"

#include "base/half.h"
#include "base/numbers.h"
#include "kernel/bindings.h"
#include "wgsl/template.h"

#include <stdio.h>

static void add_operand(kernel *k, const char *name, const gnl_tensor *tensor, tensor_shape frame, bool written) {
    if (k->operand_count == KERNEL_MAX_OPERANDS) {
        error_set(&k->error, GNL_ERROR_LIMIT, "a kernel touches more than %d tensors", KERNEL_MAX_OPERANDS);
        return;
    }
    kernel_operand *operand = &k->operands[k->operand_count++];
    *operand = (kernel_operand){.tensor = tensor, .frame = frame, .written = written};
    snprintf(operand->name, sizeof operand->name, "%s", name);
}

void kernel_read(kernel *k, const char *name, const gnl_tensor *tensor) {
    add_operand(k, name, tensor, tensor_shape_of(tensor), false);
}

void kernel_read_as(kernel *k, const char *name, const gnl_tensor *tensor, tensor_shape frame) {
    add_operand(k, name, tensor, frame, false);
}

void kernel_write(kernel *k, const char *name, const gnl_tensor *tensor) {
    add_operand(k, name, tensor, tensor_shape_of(tensor), true);
}

void kernel_set(kernel *k, const char *name, int64_t number) {
    wgsl_set(&k->values, name, number);
}

void kernel_set_float(kernel *k, const char *name, float value) {
    kernel_set(k, name, float_bits(value));
}

void kernel_launch(kernel *k, kernel_grid grid) {
    k->grid = grid;
    kernel_set(k, "THREADS", grid.threads);
    kernel_set(k, "GROUPS_PER_TILE", grid.groups_per_tile);
}

void kernel_launch_quads(kernel *k, tensor_shape shape, uint32_t threads) {
    uint32_t quads = (uint32_t)CEIL_DIV((uint64_t)shape.sizes[0], 4);
    uint32_t rows = shape.sizes[1] * shape.sizes[2] * shape.sizes[3];
    threads = kernel_threads(k->caps, threads);
    kernel_launch(k, (kernel_grid){threads, CEIL_DIV(quads, threads), MAX(threads / quads, 1), rows});
    kernel_set(k, "QUADS", quads);
    k->cost = 64.0 * quads * rows;
}

uint32_t kernel_threads(const gpu_caps *caps, uint32_t wanted) {
    uint32_t threads = 1;
    while (threads * 2 <= MIN(wanted, caps->max_threads))
        threads *= 2;
    return threads;
}

static void expand_into(kernel *k, text *out, const char *file) {
    if (k->error.status == GNL_OK)
        wgsl_expand(out, file, &k->values, &k->error);
}

void kernel_expand(kernel *k, const char *file) {
    expand_into(k, &k->body, file);
}

static void set_row_terms(kernel *k, const kernel_operand *operand, text *terms) {
    const gnl_tensor *tensor = operand->tensor;
    const uint32_t *frame = operand->frame.sizes;
    uint32_t rows = frame[1] * frame[2] * frame[3], inner = 1;
    for (int axis = 1; axis < 4; inner *= frame[axis++]) {
        if (tensor->shape[axis] == 1)
            continue;
        text_printf(terms, " + row / %u", inner);
        if (inner * tensor->shape[axis] < rows)
            text_printf(terms, " %% %u", tensor->shape[axis]);
        text_printf(terms, " * %u", (uint32_t)tensor->stride[axis]);
    }
    wgsl_set_string(&k->values, "ROW_TERMS", text_string(terms));
}

// True when every four columns start on a multiple of four elements.
static bool quads_are_aligned(const kernel_operand *operand) {
    const gnl_tensor *tensor = operand->tensor;
    bool aligned = tensor->stride[0] == 1 && tensor->shape[0] % 4 == 0 && tensor->offset % 4 == 0;
    for (int axis = 1; axis < 4; axis++)
        aligned &= tensor->shape[axis] == 1 || tensor->stride[axis] % 4 == 0;
    return aligned;
}

static void expand_accessors(kernel *k, text *source, const kernel_operand *operand, const kernel_binding *binding) {
    const gnl_tensor *tensor = operand->tensor;
    bool half = tensor->type == TENSOR_F16, aligned = quads_are_aligned(operand);
    if (half && operand->written && !aligned)
        error_set(&k->error, GNL_ERROR_UNSUPPORTED, "F16 tensors are written four aligned columns at a time");
    uint64_t skipped = tensor->root->memory.offset + tensor_offset_bytes(tensor) - binding->range.offset;
    size_t scope = k->values.count;
    text terms = {0};
    set_row_terms(k, operand, &terms);
    wgsl_set_string(&k->values, "T", operand->name);
    kernel_set(k, "BINDING", operand->binding);
    kernel_set(k, "BASE_BYTES", (int64_t)skipped);
    kernel_set(k, "WORDS", binding->writable);
    kernel_set(k, "WRITTEN", operand->written);
    kernel_set(k, "FLOATS", half || tensor->type == TENSOR_F32);
    kernel_set(k, "HALF", half);
    kernel_set(k, "ALIGNED", aligned);
    kernel_set(k, "WIDTH", tensor->shape[0]);
    kernel_set(k, "STEP", (int64_t)tensor->stride[0]);
    expand_into(k, source, "kernel/access.wgsl");
    source->failed |= terms.failed;
    text_free(&terms);
    k->values.count = scope;
}

bool kernel_finish(kernel *k, text *source, kernel_binding bindings[KERNEL_MAX_OPERANDS], uint32_t *binding_count) {
    if (k->error.status != GNL_OK || !kernel_choose_bindings(k, bindings, binding_count))
        return false;
    bool subgroups = strstr(text_string(&k->body), "subgroupShuffle") != NULL;
    kernel_set(k, "USES_SUBGROUPS", subgroups);
    kernel_set(k, "ENABLE_SUBGROUPS", subgroups && k->caps->subgroups_need_enable);
    kernel_set(k, "GROUPS", (int64_t)k->grid.groups_per_tile * CEIL_DIV(k->grid.rows, k->grid.rows_per_tile));
    expand_into(k, source, "kernel/entry.wgsl");
    for (uint32_t i = 0; i < *binding_count; i++)
        text_printf(source, "@group(0) @binding(%u) var<storage, %s> buffer%u: array<%s>;\n", i,
                    bindings[i].writable ? "read_write" : "read", i, bindings[i].writable ? "u32" : "vec4u");
    for (uint32_t i = 0; i < k->operand_count; i++)
        expand_accessors(k, source, &k->operands[i], &bindings[k->operands[i].binding]);
    text_append(source, k->body.data, k->body.length);
    if (source->failed || k->body.failed)
        return FAIL_MEMORY(&k->error);
    return k->error.status == GNL_OK;
}

void kernel_reduction(kernel *k, kernel_team team) {
    size_t scope = k->values.count;
    wgsl_set_string(&k->values, "REDUCE", team.function);
    wgsl_set_string(&k->values, "VALUE", team.value);
    kernel_set(k, "MEMBERS", team.members);
    kernel_set(k, "MAXIMUM", team.maximum);
    kernel_set(k, "SUBGROUPS", k->caps->subgroups);
    kernel_expand(k, "kernel/team.wgsl");
    k->values.count = scope;
}
