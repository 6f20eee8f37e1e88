#include "plan/replay.h"

#include "base/array.h"
#include "base/numbers.h"

#include <stdlib.h>

// Multiply-adds per submit: about a tenth of a second on the slowest devices of each class.
static const double submit_budget[] = {
    [GPU_DISCRETE] = 1e11, [GPU_INTEGRATED] = 1e10, [GPU_VIRTUAL] = 1e10, [GPU_CPU] = 5e8};

void replay_reset(replay *r) {
    r->count = r->submitted = 0;
    r->readback = NULL;
}

// Folds any number of workgroups into two dimensions. Shaders undo it in kernel/entry.wgsl.
static bool fold_groups(const gpu_caps *caps, uint64_t groups, uint32_t folded[2]) {
    uint64_t layers = CEIL_DIV(groups, caps->max_groups);
    folded[0] = (uint32_t)CEIL_DIV(groups, layers);
    folded[1] = (uint32_t)layers;
    return layers <= caps->max_groups;
}

bool replay_add(replay *r, const plan *p, uint32_t rows, gnl_error *error) {
    size_t wanted = r->count + p->step_count;
    if (!ARRAY_RESERVE(r->dispatches, r->dispatch_capacity, wanted) ||
        !ARRAY_RESERVE(r->notes, r->note_capacity, wanted))
        return FAIL_MEMORY(error);
    const gpu_caps *caps = gpu_capabilities(p->device);
    for (size_t i = 0; i < p->step_count; i++) {
        const plan_step *step = &p->steps[i];
        uint32_t live = step->batched ? MIN(rows, step->grid.rows) : step->grid.rows;
        uint64_t groups = CEIL_DIV((uint64_t)live, step->grid.rows_per_tile) * step->grid.groups_per_tile;
        gpu_dispatch *dispatch = &r->dispatches[r->count];
        *dispatch = (gpu_dispatch){.pipeline = step->pipeline, .bindings = step->bindings};
        if (!fold_groups(caps, groups, dispatch->groups))
            return FAIL(error, GNL_ERROR_LIMIT,
                        "kernel %s needs too many workgroups; raise "
                        "maxComputeWorkgroupsPerDimension",
                        step->label);
        r->notes[r->count++] = (struct replay_note){step, (double)live / step->grid.rows};
    }
    return true;
}

bool replay_has_room(const gnl_device *device) {
    return gpu_in_flight(device) < gpu_capabilities(device)->queue_depth;
}

static double cost_of(const replay *r, size_t index) {
    return r->notes[index].step->cost * r->notes[index].share;
}

double replay_budget(const gnl_device *device) {
    return submit_budget[gpu_capabilities(device)->pace];
}

bool replay_submit_some(replay *r, gnl_device *device, gnl_error *error) {
    double budget = replay_budget(device);
    size_t end = r->submitted + 1;
    for (double cost = cost_of(r, r->submitted); end < r->count && cost + cost_of(r, end) <= budget; end++)
        cost += cost_of(r, end);
    gpu_work work = {.dispatches = r->dispatches + r->submitted,
                     .dispatch_count = end - r->submitted,
                     .readback = end == r->count ? r->readback : NULL,
                     .result = r->result};
    if (!gpu_submit(device, &work, error))
        return false;
    r->submitted = end;
    return true;
}

bool replay_advance(replay *r, gnl_device *device, gnl_error *error) {
    while (!replay_is_submitted(r) && replay_has_room(device))
        if (!replay_submit_some(r, device, error))
            return false;
    return true;
}

void replay_free(replay *r) {
    free(r->dispatches);
    free(r->notes);
    *r = (replay){0};
}
