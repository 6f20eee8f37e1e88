// The log probabilities of a reply's tokens, in OpenAI's two shapes.
#pragma once

#include "gunnel.h"

#include <jansson.h>

typedef struct logprobs_desc {
    const gnl_tokenizer *tokenizer;
    const gnl_event *event; // a token that has logprobs
    bool chat;              // or else the shape of /completions
    size_t text_offset;     // for that shape: the characters of text before the token
} logprobs_desc;

// A choice's "logprobs", with no tokens yet.
json_t *logprobs_create(bool chat);
// False when memory ran out.
bool logprobs_add(json_t *logprobs, const logprobs_desc *desc);
