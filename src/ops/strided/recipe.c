#include "ops/strided/recipe.h"

#include <stdio.h>

// How many columns, up to 8, always lie together in one aligned word of F32 or F16.
static uint32_t adjacent_columns(const gnl_tensor *x) {
    uint64_t sizes = x->shape[0] | 8;
    for (int axis = 1; axis < 4; axis++)
        sizes |= x->shape[axis] > 1 ? x->stride[axis] : 0;
    if (x->stride[0] != 1 || x->type == TENSOR_BF16 || sizes % 4 || x->offset % 4)
        return 1;
    return sizes % 8 || x->type == TENSOR_F32 ? 4 : 8;
}

static void define_input(kernel *k, const char *name, const gnl_tensor *x) {
    size_t scope = k->values.count;
    kernel_read(k, name, x);
    wgsl_set_string(&k->values, "T", name);
    kernel_set(k, "HALF", x->type == TENSOR_F16);
    kernel_set(k, "ADJACENT", adjacent_columns(x));
    if (op_is_float(x))
        kernel_expand(k, "ops/strided/input.wgsl");
    k->values.count = scope;
}

static void start_kernel(kernel *k, const gnl_tensor *node, const recipe *r) {
    kernel_launch_places(k, tensor_shape_of(node));
    if (r->threads)
        kernel_launch(k, (kernel_grid){r->threads, r->groups, 1, 1});
    k->cost += r->cost;
    kernel_set(k, "TEAM", r->team);
    if (r->sums)
        kernel_reduction(k, (kernel_team){.function = "team_sum", .value = r->sums, .members = r->team});
    if (r->tops)
        kernel_reduction(k, (kernel_team){"team_max", r->tops, r->team, .maximum = true});
    if (r->kind == OP_OPAQUE)
        kernel_write(k, "out", node);
}

static void expand(kernel *k, const recipe *r) {
    char prefix[40] = "", file[64];
    size_t scope = k->values.count;
    for (int i = 0; i < RECIPE_MAX_VALUES; i++) {
        if (r->constants[i].name)
            kernel_set(k, r->constants[i].name, r->constants[i].number);
        if (r->values[i].name)
            kernel_pass(k, r->values[i].name, r->values[i].number);
        if (r->fours[i].name)
            kernel_pass_four(k, r->fours[i].name, r->fours[i].numbers);
    }
    if (r->kind == OP_POINTWISE)
        snprintf(prefix, sizeof prefix, "%s_", wgsl_find(&k->values, span_of("F"))->string);
    else
        wgsl_set_string(&k->values, "F", r->name); // for the templates that it shares with pointwise ops
    wgsl_set_string(&k->values, "PREFIX", prefix);
    snprintf(file, sizeof file, "ops/strided/%s.wgsl", r->name);
    kernel_expand(k, file);
    if (r->finish)
        r->finish(k, r);
    k->values.count = scope;
    if (r->finish)
        kernel_launch(k, k->grid); // which it may have changed
}

static void generate(kernel *k, const gnl_tensor *node) {
    const recipe *r = node->parameters;
    bool joins = r->kind == OP_POINTWISE, shares = k->graph->shares_shaders;
    k->graph->shares_shaders &= !r->specialized;
    if (!joins)
        start_kernel(k, node, r);
    for (int i = 0, source = 0; i < TENSOR_MAX_SOURCES; i++) {
        if (r->inputs[i].tensor && !joins)
            define_input(k, r->inputs[i].name, node->sources[source]);
        else if (r->inputs[i].tensor && i > 0)
            op_read(k, r->inputs[i].name, node->sources[source]);
        source += r->inputs[i].tensor != NULL;
    }
    expand(k, r);
    k->graph->shares_shaders = shares;
}

gnl_tensor *recipe_node(const recipe *r) {
    if (!r->inputs[0].tensor)
        return NULL;
    gnl_graph *graph = r->inputs[0].tensor->graph;
    op *described = arena_alloc(&graph->memory, 1, sizeof *described);
    if (!described)
        return GRAPH_FAIL(graph, GNL_ERROR_MEMORY, "out of host memory");
    *described = (op){.name = r->name,
                      .kind = r->kind,
                      .generate = generate,
                      .operands = r->kind == OP_POINTWISE,
                      .emits_blocks = r->emits_blocks ? op_always : NULL};
    node_desc node = {
        .op = described, .type = r->type, .shape = r->shape, .parameters = r, .parameter_bytes = sizeof *r};
    for (int i = 0, count = 0; i < TENSOR_MAX_SOURCES; i++) {
        gnl_tensor *input = r->inputs[i].tensor;
        if (input && input->graph != graph)
            return GRAPH_FAIL(graph, GNL_ERROR_ARGUMENT, "%s was given tensors of two graphs", r->name);
        if (input)
            node.sources[count++] = input;
    }
    return graph_node(graph, &node);
}

const recipe *recipe_of(const gnl_tensor *node) {
    return node->op && node->op->generate == generate ? node->parameters : NULL;
}

void recipe_add(recipe_value list[RECIPE_MAX_VALUES], const char *name, uint32_t number) {
    int i = 0;
    while (i < RECIPE_MAX_VALUES - 1 && list[i].name)
        i++;
    list[i] = (recipe_value){name, number};
}

uint32_t recipe_find(const recipe_value list[RECIPE_MAX_VALUES], const char *name) {
    for (int i = 0; i < RECIPE_MAX_VALUES && list[i].name; i++)
        if (strcmp(list[i].name, name) == 0)
            return list[i].number;
    return 0;
}

void recipe_add_first(recipe *r, box part) {
    r->fours[RECIPE_MAX_VALUES - 1] =
        (struct recipe_four){"FIRST", {part.first[0], part.first[1], part.first[2], part.first[3]}};
}

uint32_t recipe_team(const gpu_caps *caps, uint32_t length, uint32_t share) {
    if (caps->kind == GPU_CPU)
        share = 4096; // barriers are slow there
    // Few sizes make few shaders.
    uint32_t wanted = length / share;
    if (wanted <= 8)
        return wanted <= 1 ? 1 : 8;
    return kernel_threads(caps, wanted <= 64 ? 32 : 256);
}

void recipe_launch_teams(recipe *r, uint32_t team, uint32_t count) {
    r->team = team;
    r->threads = MAX(team, kernel_threads(&r->inputs[0].tensor->graph->caps, 64));
    r->groups = (uint32_t)CEIL_DIV((uint64_t)count, r->threads / team);
    recipe_add(r->values, "TEAMS", count);
}

static gnl_tensor *make_rows(const void *user, box part) {
    recipe r = *(const recipe *)user;
    const gnl_tensor *x = r.inputs[0].tensor = parts_rows(r.inputs[0].tensor, part);
    if (!x)
        return NULL;
    r.shape = part.shape;
    r.cost = 16.0 * tensor_elements(x);
    recipe_launch_teams(&r, recipe_team(&x->graph->caps, x->shape[0], 16), tensor_rows(x));
    recipe_add_first(&r, part);
    return recipe_node(&r);
}

gnl_tensor *recipe_rows(const recipe *r) {
    return parts_compute(&(parts){.make = make_rows, .user = r, .shrinking = 1}, r->shape);
}

bool recipe_takes_floats(const char *function, const gnl_tensor *x) {
    if (x && !op_is_float(x))
        (void)GRAPH_FAIL(x->graph, GNL_ERROR_ARGUMENT, "%s takes F32, F16 or BF16 tensors; convert others first",
                         function);
    return x && op_is_float(x);
}
