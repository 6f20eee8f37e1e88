// The parameters of an OpenAI completion request, as the engine takes them. The prompt is apart.
#pragma once

#include "engine/request.h"

enum { PARAMETERS_MAX_STOPS = 64 };

// `desc` points into the rest, which borrows from the body.
typedef struct parameters {
    gnl_reply_desc desc;
    json_t *schema;
    bool strict; // the schema must be enforced in full
    gnl_sampling sampling;
    gnl_bias *biases;
    const char *stop[PARAMETERS_MAX_STOPS];
    const char *allowed_tools[TOOLS_MAX];
    bool stream;
} parameters;

// The model and `seed` fill in what `body` leaves out. Free `biases` even if this fails.
bool parameters_read(parameters *read, const json_t *body, bool chat, const gnl_model_info *model, uint64_t seed,
                     api_error *error);
