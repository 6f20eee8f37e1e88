// One request in OpenAI's shape, and the JSON of its reply. Nothing here blocks, or reads a clock.
#pragma once

#include "gunnel.h"

#include <jansson.h>

typedef struct completion completion;

typedef struct completion_desc {
    bool chat;                // /chat/completions, or else /completions
    const char *request_json; // the body
    const char *model_name;
    uint64_t random; // makes the reply's id, and the seed of a request that has none
    int64_t created; // seconds since 1970
    double seconds;  // on the monotonic clock that completion_poll is given
} completion_desc;

// Checks the request and tokenizes its prompt. Keeps no pointer to the model, which has a tokenizer.
completion *completion_create(const gnl_model *model, const completion_desc *desc, gnl_error *error);
void completion_free(completion *c);

// Begins the reply. After a lost device, call it again with a new session of the same model, and the reply goes on.
bool completion_start(completion *c, gnl_session *session, gnl_error *error);
// Keeps the GPU fed, and appends to the array `out` what is ready: the chunks of a stream, or in the end the whole
// reply. Call it until `done`, and between calls wait for the device.
bool completion_poll(completion *c, gnl_session *session, double seconds, json_t *out, bool *done, gnl_error *error);
