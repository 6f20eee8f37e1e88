// One sequence over a plain cache, and the text of the reply that it is writing. Nothing here blocks.
#pragma once

#include "chat/reply_parts.h"
#include "session/scheduling.h"

struct gnl_session {
    gnl_model *model;
    scheduler *scheduler;
    sequence *reply; // NULL between replies
    uint32_t reused;
    bool ignore_end;
    bool (*cancelled)(void *user);
    void *user;
    reply_parts parts; // empty without a tokenizer
};

// Begins a reply. `request->sampling` is set.
bool session_start(gnl_session *session, const gnl_request *request, gnl_error *error);
// Keeps the GPU fed. Sets `ready` and `piece` when the next token has arrived, or the reply was cancelled.
bool session_poll(gnl_session *session, gnl_piece *piece, bool *ready, gnl_error *error);
// Ends any reply and empties the cache, so that the caller can queue steps of its own.
runner *session_lend_runner(gnl_session *session);
