// One of a completion's replies: its sequence, and the JSON of what that has written.
#pragma once

#include "chat/openai/parameters.h"
#include "chat/openai/reply_reader.h"

// What the choices of a completion share.
typedef struct choice_settings {
    bool chat;
    uint64_t random;
    parameters parameters;
    reply_rules rules;
} choice_settings;

// Set the first three members, and leave the rest zero.
typedef struct choice {
    const choice_settings *settings;
    const gnl_tokens *prompt;
    uint32_t index;

    gnl_tokens tokens; // the prompt and the reply so far, once it has started
    size_t token_capacity, reply_tokens, cached_tokens;
    reply_reader reader;
    json_t *logprobs;  // those not yet sent
    size_t characters; // of the reply's tokens
    bool announced;
    struct {
        size_t content, reasoning, calls;
        size_t arguments; // of the last of those calls
    } sent;

    // Zero unless it has a sequence.
    const gnl_model *model;
    const token_index *token_index;
    sequence *sequence;
    bool dormant; // it waits for a slot, and holds no matchers or masks until then
} choice;

// For one that has neither finished nor a sequence. Only a reply with rules needs `index`.
bool choice_start(choice *c, const gnl_model *model, const token_index *index, scheduler *s, bool dormant,
                  gnl_error *error);
void choice_stop(choice *c);
void choice_free(choice *c);

// Takes the next token, if it has arrived. The last one stops the choice, and sets `reader.finish`.
bool choice_advance(choice *c, bool *advanced, gnl_error *error);
bool choice_has_news(const choice *c);
// An item of "choices", with all that earlier ones have not told. NULL when memory ran out.
json_t *choice_tell(choice *c, bool with_finish);
