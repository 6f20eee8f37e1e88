// One of a reply's choices: its sequence, and the events of what that writes.
#pragma once

#include "engine/events.h"
#include "engine/reply_reader.h"
#include "engine/request.h"
#include "session/scheduler.h"

// Set the first three members, and leave the rest zero.
typedef struct choice {
    const reply_request *request;
    const gnl_tokens *prompt;
    uint32_t index;

    gnl_tokens tokens; // the prompt and the reply so far, once it has started
    size_t token_capacity, reply_tokens, cached_tokens;
    reply_reader reader; // without a tokenizer, it has only the finish
    struct {
        size_t content, reasoning, calls;
        size_t arguments; // of the last of those calls
    } told;

    // Zero unless it has a sequence.
    const gnl_engine *engine;
    sequence *sequence;
    bool dormant; // it waits for a slot, and holds no matchers or masks until then
} choice;

// For one that has neither finished nor a sequence. Stop it if this fails.
bool choice_start(choice *c, const gnl_engine *engine, bool dormant, gnl_error *error);
void choice_stop(choice *c);
void choice_free(choice *c);

// Takes the next token if it has arrived, and makes `token` its event, whose logprobs go to `top`. The last token stops
// the choice, and sets `reader.finish`.
bool choice_advance(choice *c, gnl_event *token, gnl_logprob *top, gnl_error *error);
// For one that has not finished.
bool choice_cancel(choice *c, gnl_error *error);
// Adds the events of what it has said since the last call, then `token` unless that is NULL, then any finish.
void choice_tell(choice *c, const gnl_event *token, gnl_usage usage, event_queue *events);
