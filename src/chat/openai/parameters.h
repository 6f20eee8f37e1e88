// The parameters of an OpenAI completion request, apart from its prompt, tools and response format.
#pragma once

#include "chat/openai/api_error.h"
#include "session/scheduler.h"

enum { PARAMETERS_MAX_STOPS = 64 };

typedef struct parameters {
    gnl_sampling sampling;
    float presence_penalty, frequency_penalty;
    token_bias *biases;
    size_t bias_count;
    uint32_t max_tokens;                    // 0 is no limit
    uint32_t n;                             // replies to each prompt
    uint32_t top_logprobs;                  // with `logprobs`
    const char *stop[PARAMETERS_MAX_STOPS]; // borrowed from the body
    size_t stop_count;
    uint64_t cache_scope;
    bool stream, include_usage, ignore_end, cache_prompt, logprobs;
} parameters;

// The model and `seed` fill in what `body` leaves out. Free `biases` even if this fails.
bool parameters_read(parameters *read, const json_t *body, bool chat, const gnl_model_info *model, uint64_t seed,
                     api_error *error);
