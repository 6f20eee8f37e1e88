#include "plan/generate.h"

#include <stdio.h>

const gnl_tensor *group_result(const fused_group *group) {
    return group->anchor ? group->anchor : group->branches[0].links[0];
}

// Every store of an `emit` passes through here, as idle threads may run on to take part in reductions.
static void add_store(text *calls, const char *function, const char *arguments) {
    text_printf(calls, "        if (live) {\n            %s(row, column%s);\n        }\n", function, arguments);
}

// Appends the operands of a link, each after a comma.
static void list_operands(kernel *k, const fused_group *group, const gnl_tensor *link, const gnl_tensor *value,
                          const char *function, text *operands) {
    for (uint32_t s = 0; s < link->op->operands; s++) {
        const gnl_tensor *source = link->sources[s];
        if (source == value || source == group->twin) {
            text_add(operands, source == group->twin ? ", twin" : ", v");
            continue;
        }
        char operand[48];
        snprintf(operand, sizeof operand, "%s_in%u", function, s);
        kernel_read_as(k, operand, source, tensor_shape_of(link));
        text_printf(operands, ", %s_load(row, column)", operand);
    }
}

// Defines the link's function, and appends its call to `calls`.
static void generate_link(kernel *k, const fused_group *group, uint32_t b, uint32_t index, text *calls) {
    const fused_branch *branch = &group->branches[b];
    const gnl_tensor *link = branch_op(branch, index);
    char function[32];
    snprintf(function, sizeof function, "link%u_%u", b, index);
    size_t scope = k->values.count;
    wgsl_set_string(&k->values, "F", function);
    link->op->generate(k, link);
    k->values.count = scope;

    text operands = {0}, arguments = {0};
    list_operands(k, group, link, branch_value(branch, index), function, &operands);
    if (link->op->needs_blocks) {
        text_printf(calls, "        let block%u = %s_of_block(lanes%s);\n", index, function, text_string(&operands));
        text_printf(&arguments, ", block%u", index);
    }
    text_add(&arguments, text_string(&operands));
    if (link->op->kind == OP_STORE)
        add_store(calls, function, text_string(&arguments));
    else
        text_printf(calls, "        v = %s(row, column%s);\n", function, text_string(&arguments));
    calls->failed |= operands.failed || arguments.failed;
    text_free(&operands);
    text_free(&arguments);
}

static void generate_branch(kernel *k, const fused_group *group, uint32_t b, text *calls) {
    const fused_branch *branch = &group->branches[b];
    const gnl_tensor *result = branch_value(branch, branch->link_count);
    uint32_t first = group->anchor ? (uint32_t)branch->input->offset : 0;
    if (group->anchor && branch->input != group->anchor)
        text_printf(calls, "    if (whole_column - %u < %u)\n", first, branch->input->shape[0]);
    text_printf(calls, "    {\n        let column = whole_column - %u;\n        var v = value;\n", first);
    for (uint32_t i = 0; branch_op(branch, i); i++)
        generate_link(k, group, b, i, calls);
    if (!result->op || result->op->kind != OP_STORE) {
        char name[24], store[32];
        snprintf(name, sizeof name, "result%u", b);
        snprintf(store, sizeof store, "%s_store", name);
        kernel_write(k, name, result);
        add_store(calls, store, ", v");
    }
    text_add(calls, "    }\n");
}

static void generate_emit(kernel *k, const fused_group *group) {
    const gnl_tensor *result = group_result(group);
    text calls = {0};
    for (uint32_t b = 0; b < group->branch_count; b++)
        generate_branch(k, group, b, &calls);
    size_t scope = k->values.count;
    wgsl_set_string(&k->values, "BRANCHES", text_string(&calls));
    kernel_set(k, "TWIN", group->twin != NULL);
    kernel_set(k, "WHOLE_BLOCKS", k->whole_blocks);
    kernel_pass(k, "RESULT_ROWS", tensor_rows(result));
    kernel_pass(k, "RESULT_COLUMNS", result->shape[0]);
    kernel_expand(k, "plan/emit.wgsl");
    k->values.count = scope;
    k->body.failed |= calls.failed;
    text_free(&calls);
}

static void write_label(const kernel *k, const fused_group *group, text *label) {
    const gnl_tensor *anchor = group->anchor;
    if (anchor)
        text_add(label, k->name);
    if (anchor && anchor->sources[0] && anchor->sources[0]->type == TENSOR_WEIGHTS)
        text_printf(label, "_%s_%ux%u%s", anchor->sources[0]->format->name, anchor->sources[0]->shape[1],
                    anchor->sources[0]->shape[0], group->twin ? "x2" : "");
    for (uint32_t b = 0; b < group->branch_count; b++)
        for (uint32_t i = 0; branch_op(&group->branches[b], i); i++)
            text_printf(label, "%s%s", label->length ? "+" : "", branch_op(&group->branches[b], i)->op->name);
}

void generate_group(kernel *k, const fused_group *group, text *label) {
    k->name = group_result(group)->op->name;
    k->twin = group->twin;
    for (uint32_t i = 0; branch_op(&group->branches[0], i); i++)
        k->whole_blocks |= branch_op(&group->branches[0], i)->op->needs_blocks;
    if (group->anchor) {
        group->anchor->op->generate(k, group->anchor);
    } else {
        const gnl_tensor *result = group_result(group);
        bool places = k->graph->shares_shaders && !result->batched;
        if (places)
            kernel_launch_places(k, tensor_shape_of(result));
        else
            kernel_launch_quads(k, tensor_shape_of(result), 128);
        wgsl_set_string(&k->values, "LOCATE", places ? "kernel/strided/places.wgsl" : "kernel/quads.wgsl");
        kernel_expand(k, "ops/map.wgsl");
    }
    if (group->branch_count)
        generate_emit(k, group);
    write_label(k, group, label);
}
