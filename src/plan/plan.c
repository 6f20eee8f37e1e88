#include "plan/plan.h"

#include "plan/generate.h"

#include <stdlib.h>

enum { ARGUMENT_BYTES = KERNEL_MAX_ARGUMENTS * sizeof(uint32_t) };

static bool compile_step(plan *p, kernel *k, const text *label, plan_step *step, gnl_error *error) {
    kernel_binding bindings[KERNEL_MAX_OPERANDS];
    gpu_range ranges[KERNEL_MAX_OPERANDS + 1];
    gpu_shader shader = {.name = arena_string(&p->memory, label->data, label->length),
                         .deferred = !k->explain,
                         .trusted = !k->user_source};
    if (!shader.name)
        return FAIL_MEMORY(error);
    text source = {0};
    if (kernel_finish(k, &source, bindings, &shader.binding_count)) {
        shader.source = source.data;
        for (uint32_t i = 0; i < shader.binding_count; i++) {
            ranges[i] = bindings[i].range;
            shader.writable |= (uint32_t)bindings[i].writable << i;
        }
        if (p->arguments)
            ranges[shader.binding_count++] =
                (gpu_range){p->arguments, (uint64_t)(step - p->steps) * ARGUMENT_BYTES, ARGUMENT_BYTES};
        step->pipeline = gpu_pipeline_get(p->device, &shader, error);
        if (!step->pipeline && error && k->explain)
            k->explain(k, error);
    } else if (error) {
        *error = k->error;
    }
    text_free(&source);
    step->label = shader.name;
    step->grid = k->grid;
    step->cost = k->cost;
    p->tensor_cores |= k->tensor_cores;
    step->bindings = step->pipeline ? gpu_bindings_create(p->device, step->pipeline, ranges, error) : NULL;
    return step->bindings != NULL;
}

static bool build_steps(plan *p, gnl_graph *graph, gnl_error *error) {
    size_t count = 0;
    const fused_group *groups = fuse_graph(graph, &count);
    kernel *k = arena_alloc(&graph->memory, 1, sizeof *k);
    p->steps = arena_alloc(&p->memory, count, sizeof *p->steps);
    size_t argument_bytes = graph->shares_shaders ? count * ARGUMENT_BYTES : 0;
    uint8_t *arguments = arena_alloc(&graph->memory, argument_bytes, 1);
    if (!groups || !k || !p->steps || !arguments)
        return FAIL_MEMORY(error);
    if (argument_bytes && !(p->arguments = gpu_buffer_create(p->device, argument_bytes, error)))
        return false;
    bool built = place_tensors(p->device, graph, groups, count, &p->pool, error);
    for (size_t i = 0; built && i < count; i++) {
        plan_step *step = &p->steps[p->step_count++];
        text label = {0};
        *k = (kernel){.graph = graph, .caps = &graph->caps};
        generate_group(k, &groups[i], &label);
        step->batched = group_result(&groups[i])->batched;
        step->work = work_of(k, &groups[i]);
        built = compile_step(p, k, &label, step, error);
        if (p->arguments)
            memcpy(arguments + i * ARGUMENT_BYTES, k->arguments, ARGUMENT_BYTES);
        text_free(&label);
        text_free(&k->body);
    }
    return built &&
           (!p->arguments || gpu_write(p->device, (gpu_range){p->arguments, 0, argument_bytes}, arguments, error));
}

plan *plan_create(gnl_device *device, gnl_graph *graph, gnl_error *error) {
    if (graph->error.status != GNL_OK) {
        error_set(error, graph->error.status, "%s", graph->error.message);
        return NULL;
    }
    plan *p = calloc(1, sizeof *p);
    if (!p) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    p->device = device;
    p->pool.store = graph->store;
    if (build_steps(p, graph, error))
        return p;
    plan_free(p);
    return NULL;
}

void plan_free(plan *p) {
    if (!p)
        return;
    for (size_t i = 0; i < p->step_count; i++)
        gpu_bindings_free(p->device, p->steps[i].bindings);
    gpu_buffer_free(p->device, p->arguments);
    buffer_pool_free(p->device, &p->pool);
    arena_free(&p->memory);
    free(p);
}
