// One device, model and engine, driven by web/src/core.ts.
//
// The module comes in two sizes. The small one is built with GNL_CHAT_ONLY and without full/. It refuses a model that
// needs more as unsupported, and web/src/runtime.ts then starts again with the full one.
//
// Exports that can fail return their result as JSON, which is valid until the next call, or NULL and leave the error.
#pragma once

#include "protocols/ignored.h"
#include "protocols/openai/transcriptions.h"
#include "protocols/protocol.h"
#include "wasm.h"

// One request for embeddings.
typedef struct embedding {
    gnl_engine *engine; // outlives the request, and also reranks
    gnl_tokens *texts;
    size_t count, capacity;
    gnl_reply *reply;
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
    struct checkpoint *source;  // while loading the model, or the headers of its mmproj
    struct checkpoint *adapted; // the model's, while `source` is its adapter's
    gnl_model *model;
    gnl_engine *writer; // NULL for a model that writes no text
    uint32_t context;
    embedding embedding;
    speech_job speech;
    protocol_request *request; // of a reply, it outlives the rest when the device is lost
    bool detached;             // and then waits for a new `writer`
    struct gpu_readback *logits;
    ignored_log ignored;
    gnl_logger log;
} core;

// Takes `value` over; NULL stands for a lack of memory.
const char *core_answer(core *c, json_t *value);
struct checkpoint_read;
const char *core_answer_read(core *c, const struct checkpoint_read *read);

// Reads a request in the codec's format into `request`.
bool core_prepare(core *c, gnl_engine *engine, const codec *format, const char *request, const char *model_name);
// Answers with the request's next chunks, or in the end with its whole reply.
const char *core_poll(core *c, gnl_engine *engine);
// Fails unless there is a `writer`.
bool core_can_write(core *c);
// Opens the `engine` of `embedding`, unless it is open.
bool core_need_embedder(core *c);

void core_close_engines(core *c);
void core_end_embedding(core *c, bool keeps_plans);
void core_end_logits(core *c);
void core_end_transcription(core *c, bool keeps_plans);

static inline const char *core_status(bool fine) {
    return fine ? "true" : NULL;
}
