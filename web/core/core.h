// One device, model and session, driven by web/src/core.ts.
//
// The module comes in two sizes. The small one is built with GNL_CHAT_ONLY and without full/. It refuses a model that
// needs more as unsupported, and web/src/runtime.ts then starts again with the full one.
//
// Exports that can fail return their result as JSON, which is valid until the next call, or NULL and leave the error.
#pragma once

#include "engine/session.h"
#include "host.h"
#include "protocols/ignored.h"
#include "protocols/openai/transcriptions.h"
#include "protocols/protocol.h"
#include "session/embedder.h"

// One request for embeddings.
typedef struct embedding {
    gnl_embedder *embedder; // outlives the request
    gnl_tokens *texts;
    size_t count, capacity;
    size_t taken;                   // texts in the current step
    float *vectors;                 // of those
    struct rerank_request *ranking; // which owns the texts, if they are its pairs
} embedding;

// One request for a transcript.
typedef struct speech_job {
    gnl_transcriber *transcriber; // outlives the request
    gnl_transcription *work;
    response_format format;
} speech_job;

typedef struct core {
    gnl_error error; // first, where core.ts reads it
    char *answer;
    gnl_device *device;
    checkpoint *source;  // while loading the model, or the headers of its mmproj
    checkpoint *adapted; // the model's, while `source` is its adapter's
    gnl_model *model;
    gnl_session *session; // NULL for a model that gives only embeddings
    uint32_t context;
    embedding embedding;
    speech_job speech;
    protocol_request *request; // outlives the rest when the device is lost
    gpu_readback *logits;
    ignored_log ignored;
} core;

// Takes `value` over; NULL stands for a lack of memory.
const char *core_answer(core *c, json_t *value);
const char *core_answer_read(core *c, const checkpoint_read *read);

bool core_open_embedder(core *c, uint32_t context);
void core_end_embedding(core *c, bool succeeded);
void core_end_transcription(core *c, bool keeps_plans);

static inline const char *core_status(bool fine) {
    return fine ? "true" : NULL;
}
