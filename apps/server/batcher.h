// The engine's side of the worker: it moves every running job a step on, and never blocks.
#pragma once

#include "server/job.h"

// Zero is empty.
typedef struct batcher {
    served_model served;
    scheduler *scheduler;   // NULL when the model writes no text
    gnl_embedder *embedder; // NULL when it gives no embeddings
    job_line writing, embedding;
    size_t texts_in_step; // of the first job of `embedding`, which the GPU has
    size_t resting;       // jobs of `writing` that have slots
    json_t *chunks;
    text events;

    // The caller empties these.
    text frames;
    job_line finished;
} batcher;

// Set the model, its template and the desc in `served` first. Compiles what replies need, so it may take a while.
bool batcher_open(batcher *self, gnl_error *error);
// It has no jobs by then.
void batcher_close(batcher *self);
// As /v1/models lists it.
json_t *batcher_describe_model(const batcher *self);
scheduler_info batcher_load(const batcher *self);

void batcher_add(batcher *self, job *item);
bool batcher_is_idle(const batcher *self);
// Takes what the GPU has finished. Both fail only when the engine cannot go on.
bool batcher_collect(batcher *self, gnl_error *error);
bool batcher_feed(batcher *self, gnl_error *error);
