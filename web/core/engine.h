// One device, model and session, driven by web/src/core.ts.
//
// Exports that can fail return their result as JSON, which is valid until the next call, or NULL and leave the error.
#pragma once

#include "chat/completion.h"
#include "host.h"
#include "session/session.h"

typedef struct engine {
    gnl_error error; // first, where core.ts reads it
    char *answer;
    gnl_device *device;
    checkpoint *source; // while loading
    gnl_model *model;
    gnl_session *session;
    completion *completion; // outlives the rest when the device is lost
    gpu_readback *logits;
} engine;

// Takes `value` over; NULL stands for a lack of memory.
const char *engine_answer(engine *e, json_t *value);

static inline const char *engine_status(bool fine) {
    return fine ? "true" : NULL;
}
