// One sequence, and the reply that it is writing. Nothing here blocks.
#pragma once

#include "chat/reply_parts.h"
#include "session/runner.h"

enum { SESSION_MAX_AHEAD = 16 }; // tokens queued that the host has not seen, if the device's queue is as deep

struct gnl_session {
    runner runner;
    int32_t *tokens;   // the prompt, and the reply so far
    uint32_t known;    // their number
    uint32_t computed; // positions whose step has been submitted, which may be ahead of `known`
    uint32_t queued;   // the same, with the step being submitted
    uint32_t reused;

    // Sampled tokens arrive in a ring. Those of an abandoned reply are dropped.
    gpu_readback *results[SESSION_MAX_AHEAD];
    uint64_t results_sent, results_taken, first_wanted_result;

    bool replying;
    uint32_t prompt_length, end; // the reply stops when `known` reaches `end`
    bool ignore_end;
    bool (*cancelled)(void *user);
    void *user;
    reply_parts parts; // empty without a tokenizer
};

// Begins a reply. `request->sampling` is set.
bool session_start(gnl_session *session, const gnl_request *request, gnl_error *error);
// Keeps the GPU fed. Sets `ready` and `piece` when the next token has arrived, or the reply was cancelled.
bool session_poll(gnl_session *session, gnl_piece *piece, bool *ready, gnl_error *error);

// Checks that the token is in the vocabulary.
bool model_check_token(const gnl_model *model, int32_t token, gnl_error *error);
// Checks that the tokens are in the vocabulary, and leave `spare` places of the context.
bool session_check_tokens(const gnl_session *session, const int32_t *tokens, size_t count, uint32_t spare,
                          gnl_error *error);
