#include "kernel/kernel.h"

#include "base/half.h"
#include "base/numbers.h"
#include "kernel/accessors.h"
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

static void add_argument(kernel *k, text *code, uint32_t number) {
    if (!k->graph->shares_shaders || k->argument_count == KERNEL_MAX_ARGUMENTS) {
        text_printf(code, "%uu", number);
        return;
    }
    text_printf(code, "arguments[%u].%c", k->argument_count / 4, "xyzw"[k->argument_count % 4]);
    k->arguments[k->argument_count++] = number;
}

void kernel_set_text(kernel *k, const char *name, text *code) {
    const char *kept = code->failed ? NULL : arena_string(&k->graph->memory, text_string(code), code->length);
    k->body.failed |= !kept;
    wgsl_set_string(&k->values, name, kept ? kept : "");
    text_free(code);
}

static void pass_to(kernel *k, const char *name, const char *function, const uint32_t *numbers, int count) {
    text code = {0};
    for (int i = 0; i < count; i++) {
        text_printf(&code, "%s%s", i ? "" : function, i ? ", " : "(");
        add_argument(k, &code, numbers[i]);
    }
    text_add(&code, ")");
    kernel_set_text(k, name, &code);
}

void kernel_pass(kernel *k, const char *name, uint32_t number) {
    text code = {0};
    add_argument(k, &code, number);
    kernel_set_text(k, name, &code);
}

void kernel_pass_float(kernel *k, const char *name, float value) {
    pass_to(k, name, "from_bits", (uint32_t[]){float_bits(value)}, 1);
}

void kernel_pass_four(kernel *k, const char *name, const uint32_t numbers[4]) {
    pass_to(k, name, "vec4u", numbers, 4);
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

void kernel_launch_places(kernel *k, tensor_shape shape) {
    uint32_t quads = (uint32_t)CEIL_DIV((uint64_t)shape.sizes[0], 4), threads = kernel_threads(k->caps, 128);
    uint64_t total = (uint64_t)quads * shape.sizes[1] * shape.sizes[2] * shape.sizes[3];
    kernel_launch(k, (kernel_grid){threads, 1, 1, (uint32_t)CEIL_DIV(total, threads)});
    kernel_pass(k, "ROW_QUADS", quads);
    kernel_pass_four(k, "RESULT_SHAPE", shape.sizes);
    k->cost = 64.0 * (double)total;
}

uint32_t kernel_threads(const gpu_caps *caps, uint32_t wanted) {
    uint32_t threads = 1;
    while (threads * 2 <= MIN(wanted, caps->max_threads))
        threads *= 2;
    return threads;
}

void kernel_expand_into(kernel *k, text *out, const char *file) {
    if (k->error.status == GNL_OK)
        wgsl_expand(out, file, &k->values, &k->error);
}

void kernel_expand(kernel *k, const char *file) {
    kernel_expand_into(k, &k->body, file);
}

bool kernel_finish(kernel *k, text *source, kernel_binding bindings[KERNEL_MAX_OPERANDS], uint32_t *binding_count) {
    if (k->error.status != GNL_OK || !kernel_choose_bindings(k, bindings, binding_count))
        return false;
    bool subgroups = k->tensor_cores || strstr(text_string(&k->body), "subgroupShuffle") != NULL;
    kernel_set(k, "USES_MATRICES", k->tensor_cores);
    kernel_set(k, "WGPU_MATRICES", k->caps->matrices.dialect == MATRICES_WGPU);
    kernel_set(k, "USES_SUBGROUPS", subgroups);
    kernel_set(k, "ENABLE_SUBGROUPS", subgroups && k->caps->subgroups_need_enable);
    kernel_pass(k, "GROUPS", k->grid.groups_per_tile * CEIL_DIV(k->grid.rows, k->grid.rows_per_tile));
    if (k->user_source)
        text_printf(source, "%s\n", k->user_source);
    kernel_expand_into(k, source, "kernel/entry.wgsl");
    kernel_add_accessors(k, source, bindings, *binding_count);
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
