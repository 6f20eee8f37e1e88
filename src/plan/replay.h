// Feeds plans to the GPU. Work per submit and submits in flight are both bounded, to stay clear of watchdogs and to
// keep cancelling prompt.
#pragma once

#include "plan/plan.h"

// Zero is empty. It keeps its arrays, so that a step allocates nothing.
typedef struct replay {
    gpu_dispatch *dispatches;
    struct replay_note {
        const plan_step *step;
        double share; // of its rows
    } *notes;
    size_t count, submitted, dispatch_capacity, note_capacity;
    gpu_readback *readback; // optional: receives `result` after the last dispatch
    gpu_range result;
} replay;

// Drops whatever was not submitted.
void replay_reset(replay *r);
// Queues the plan. Only the first `rows` rows of batched tensors need to be computed.
bool replay_add(replay *r, const plan *p, uint32_t rows, gnl_error *error);
// True when the device has room for another submit.
bool replay_has_room(const gnl_device *device);
// The multiply-adds, or their worth in time, that one submit takes.
double replay_budget(const gnl_device *device);
// Makes one submit of what is left. Call it when the device has room.
bool replay_submit_some(replay *r, gnl_device *device, gnl_error *error);
// Submits as much as there is room for.
bool replay_advance(replay *r, gnl_device *device, gnl_error *error);
void replay_free(replay *r);

static inline bool replay_is_submitted(const replay *r) {
    return r->submitted == r->count;
}
