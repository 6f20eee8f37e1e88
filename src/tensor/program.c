// Creating, compiling and running a graph.
#include "tensor/program.h"

#include "gpu/native/foreign.h"
#include "native/wait.h"

#include <stdlib.h>
#include <string.h>

gnl_graph *gnl_graph_create(gnl_device *device, const gnl_graph_desc *desc, gnl_error *error) {
    if (!device) {
        error_set(error, GNL_ERROR_ARGUMENT, "a graph needs a device; see gnl_device_open");
        return NULL;
    }
    program *p = calloc(1, sizeof *p);
    if (!p) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    gpu_device_hold(device);
    p->device = device;
    p->graph.caps = *gpu_capabilities(device);
    p->graph.halves_overflow = true;
    p->graph.shares_shaders = desc && desc->share_shaders;
    p->graph.rounds_to_halves = desc && desc->half_precision;
    return &p->graph;
}

void gnl_graph_free(gnl_graph *graph) {
    if (!graph)
        return;
    program *p = program_of(graph);
    replay_free(&p->queue);
    plan_free(p->plan);
    gpu_readback_free(p->device, p->readback);
    program_release_buffers(p);
    graph_free(graph);
    gnl_device_close(p->device);
    free(p);
}

bool program_is_sound(const gnl_graph *graph, gnl_error *error) {
    if (!graph)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the graph is NULL; see what gnl_graph_create reported");
    return graph->error.status == GNL_OK || FAIL(error, graph->error.status, "%s", graph->error.message);
}

void program_advise(gnl_error *error) {
    const char *remedy = error ? strstr(error->message, "use a smaller ") : NULL;
    if (remedy)
        error_set(error, error->status, "%.*ssplit the largest tensors (docs/tensors.md lists the limits)",
                  (int)(remedy - error->message), error->message);
}

bool gnl_graph_compile(gnl_graph *graph, gnl_error *error) {
    if (!program_is_sound(graph, error))
        return false;
    program *p = program_of(graph);
    if (p->plan && p->planned_nodes == graph->node_count)
        return true;
    plan_free(p->plan);
    p->plan = plan_create(p->device, graph, error);
    p->planned_nodes = graph->node_count;
    if (!p->plan)
        program_advise(error);
    return p->plan != NULL;
}

bool gnl_graph_run(gnl_graph *graph, gnl_error *error) {
    if (!program_is_sound(graph, error))
        return false;
    program *p = program_of(graph);
    for (size_t i = 0; i < p->held_count; i++)
        if (!gpu_buffer_is_ready(p->device, p->held[i]->buffer, error))
            return false;
    if (!gnl_graph_compile(graph, error))
        return false;
    if (p->plan->step_count == 0)
        return true;
    replay_reset(&p->queue);
    if (!replay_add(&p->queue, p->plan, UINT32_MAX, error))
        return false;
    while (!replay_is_submitted(&p->queue))
        if (!wait_for_room(p->device, error) || !replay_advance(&p->queue, p->device, error))
            return false;
    for (size_t i = 0; i < p->held_count; i++)
        p->held[i]->blank = false;
    return true;
}

bool gnl_graph_wait(gnl_graph *graph, gnl_error *error) {
    return program_is_sound(graph, error) && wait_until_idle(program_of(graph)->device, error);
}

size_t gnl_graph_dispatches(const gnl_graph *graph) {
    const program *p = (const program *)graph;
    return p && p->plan ? p->plan->step_count : 0;
}
