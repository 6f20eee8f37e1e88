// Runs a model over tokens: its KV cache, its plans for each batch shape, and the small buffers that steer them.
#pragma once

#include "models/model.h"
#include "plan/replay.h"
#include "session/snapshots.h"

typedef enum step_plan {
    PLAN_DECODE_SHORT,
    PLAN_DECODE_LONG,
    PLAN_SMALL_BATCH,
    PLAN_LARGE_BATCH,
    PLAN_ALL_LOGITS,
    PLAN_SAMPLE,
    PLAN_COUNT
} step_plan;

typedef struct runner {
    gnl_model *model;
    nn_cache cache;
    uint32_t batch;        // the most tokens in a step
    uint32_t logits_batch; // the same, when every token needs logits
    gpu_range state, settings, inputs, logits, all_logits;
    snapshots snapshots;
    gpu_range route;
    state_route route_sent;  // what `route` holds
    uint32_t *staging;       // the host's copy of `inputs`
    plan *plans[PLAN_COUNT]; // each is built when first needed
    replay queue;            // the step being submitted
} runner;

// After a failure, free `r` as usual.
bool runner_create(runner *r, gnl_model *model, const gnl_session_desc *desc, gnl_error *error);
void runner_free(runner *r);
uint64_t runner_work_bytes(const runner *r);
// Builds every plan that a reply can need, so that its shaders compile while the weights are still arriving.
bool runner_build_plans(runner *r, gnl_error *error);

// What a session of this model would take on a discrete GPU. Its `work_bytes` is an estimate.
gnl_session_info runner_estimate(const gnl_model *model, uint32_t context);

// Each of these replaces the queue, so the last step must have been submitted or be unwanted.

// Queues `count` tokens from `position` on. The last one's logits go to `r->logits`.
bool runner_queue_tokens(runner *r, const int32_t *tokens, uint32_t position, uint32_t count, gnl_error *error);
// The same, but sets `logits` to the range that receives a row for each token.
bool runner_queue_all_logits(runner *r, const int32_t *tokens, uint32_t position, uint32_t count, gpu_range *logits,
                             gnl_error *error);
// Queues the token that the sampler left on the GPU, which is at `position`.
bool runner_queue_sampled(runner *r, uint32_t position, gnl_error *error);

// Adds the sampler to the queue.
bool runner_add_sampler(runner *r, gnl_error *error);
