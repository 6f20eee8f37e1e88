// The parameters of an OpenAI completion request, apart from its prompt.
#pragma once

#include "gunnel.h"

#include <jansson.h>

enum { PARAMETERS_MAX_STOPS = 64 };

typedef struct parameters {
    gnl_sampling sampling;
    uint32_t max_tokens;                    // 0 is no limit
    const char *stop[PARAMETERS_MAX_STOPS]; // borrowed from the body
    size_t stop_count;
    bool stream, include_usage, ignore_end, cache_prompt;
} parameters;

// `defaults` fills in what `body` leaves out. Refuses, by name, what is unknown or would change the result.
bool parameters_read(parameters *read, const json_t *body, bool chat, gnl_sampling defaults, gnl_error *error);
