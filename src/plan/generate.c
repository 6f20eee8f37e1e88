#include "plan/generate.h"

#include <stdio.h>

const gnl_tensor *group_result(const fused_group *group) {
    return group->anchor ? group->anchor : group->branches[0].links[0];
}

// Defines the link's function, and appends its call to `calls`.
static void generate_link(kernel *k, const fused_group *group, uint32_t b, uint32_t index, text *calls) {
    const fused_branch *branch = &group->branches[b];
    const gnl_tensor *link = branch_op(branch, index);
    char function[32], operand[48];
    snprintf(function, sizeof function, "link%u_%u", b, index);
    size_t scope = k->values.count;
    wgsl_set_string(&k->values, "F", function);
    link->op->generate(k, link);
    k->values.count = scope;

    text_printf(calls, "        %s%s(row, column, live, lanes", link->op->kind == OP_STORE ? "" : "v = ", function);
    for (uint32_t s = 0; s < link->op->operands; s++) {
        const gnl_tensor *source = link->sources[s];
        if (source == branch_value(branch, index) || source == group->twin) {
            text_add(calls, source == group->twin ? ", twin" : ", v");
            continue;
        }
        snprintf(operand, sizeof operand, "%s_in%u", function, s);
        kernel_read_as(k, operand, source, tensor_shape_of(link));
        text_printf(calls, ", %s_load(row, column)", operand);
    }
    text_add(calls, ");\n");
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
        char name[24];
        snprintf(name, sizeof name, "result%u", b);
        kernel_write(k, name, result);
        text_printf(calls, "        if (live) {\n            %s_store(row, column, v);\n        }\n", name);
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
        wgsl_set_string(&k->values, "LOCATE", places ? "tensor/places.wgsl" : "kernel/quads.wgsl");
        kernel_expand(k, "ops/map.wgsl");
    }
    if (group->branch_count)
        generate_emit(k, group);
    write_label(k, group, label);
}
