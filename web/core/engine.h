// One device, model and session, driven by web/src/core.ts.
//
// Exports that can fail return their result as JSON, which is valid until the next call, or NULL and leave the error.
#pragma once

#include "engine/session.h"
#include "host.h"
#include "protocols/ignored.h"
#include "protocols/protocol.h"
#include "session/embedder.h"

// One request for embeddings.
typedef struct embedding {
    gnl_embedder *embedder; // outlives the request
    gnl_tokens *texts;
    size_t count, capacity;
    size_t taken;   // texts in the current step
    float *vectors; // of those
} embedding;

typedef struct engine {
    gnl_error error; // first, where core.ts reads it
    char *answer;
    gnl_device *device;
    checkpoint *source; // while loading
    gnl_model *model;
    gnl_session *session; // NULL for a model that gives only embeddings
    uint32_t context;
    embedding embedding;
    protocol_request *request; // outlives the rest when the device is lost
    gpu_readback *logits;
    ignored_log ignored;
} engine;

// Takes `value` over; NULL stands for a lack of memory.
const char *engine_answer(engine *e, json_t *value);

bool engine_open_embedder(engine *e, uint32_t context);
void engine_end_embedding(engine *e, bool succeeded);

static inline const char *engine_status(bool fine) {
    return fine ? "true" : NULL;
}
