// The engine's side of the worker: it moves every running job a step on, and never blocks.
#pragma once

#include "server/job.h"

// Zero is empty.
typedef struct batcher {
    served_model served;
    job_line running;
    json_t *chunks;
    text events;

    // The caller empties these.
    text frames;
    job_line finished;
} batcher;

// Set the device, the model and the `desc` of `served` first. Compiles what replies need, so it may take a while. A
// `chat_template` of NULL is the model's own.
bool batcher_open(batcher *self, const char *chat_template, gnl_error *error);
// It has no jobs by then.
void batcher_close(batcher *self);
// What only a worker knows of the "meta" in /v1/models.
json_t *batcher_describe_model(const batcher *self);

void batcher_add(batcher *self, job *item);
bool batcher_is_idle(const batcher *self);
// It fails only when the engine cannot go on.
bool batcher_poll(batcher *self, gnl_error *error);
