// The log probabilities of a reply's tokens, from the model's own logits, in OpenAI's two shapes.
#pragma once

#include "gunnel.h"

#include <jansson.h>

enum { LOGPROBS_MAX_TOP = 20 };

typedef struct logprobs_desc {
    const gnl_tokenizer *tokenizer;
    const float *logits;
    uint32_t vocabulary;
    int32_t token;      // the one that was sampled
    uint32_t top;       // how many of the likeliest to list
    bool chat;          // or else the shape of /completions
    size_t text_offset; // for that shape: the characters of text before the token
} logprobs_desc;

// A choice's "logprobs", with no tokens yet.
json_t *logprobs_create(bool chat);
// False when memory ran out.
bool logprobs_add(json_t *logprobs, const logprobs_desc *desc);
