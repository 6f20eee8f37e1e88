// Runs ggml graphs, each through a plan that is kept for the next graph with the same outline.
#pragma once

#include "outline.h"
#include "plan/replay.h"

enum { PLANS_MAX = 256 }; // a model that is partly on the CPU has a few splits for each layer

typedef struct plan_cache {
    gnl_device *device;
    bool trace; // log each new plan
    struct cached_plan {
        plan *plan;
        tensor_note *notes;
        size_t note_count;
        uint64_t graph_id; // ggml's, of the last graph that it ran; 0 is none
    } items[PLANS_MAX];    // the last used comes first
    size_t count;
    buffer_store store;
    outline outline;
    replay queue;
} plan_cache;

// Returns once all of the work is submitted.
bool plans_run(plan_cache *cache, const struct ggml_cgraph *graph, gnl_error *error);
// Frees the plans that name the buffer.
void plans_drop(plan_cache *cache, const gpu_buffer *buffer);
// Frees every plan. False when there were none.
bool plans_release_memory(plan_cache *cache);
