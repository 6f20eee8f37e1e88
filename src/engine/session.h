// The simple face of an engine: one reply at a time over a plain cache, with a token's events joined as a piece.
#pragma once

#include "engine/reply.h"
#include "session/scheduling.h"

struct gnl_session {
    gnl_engine *engine;
    gnl_reply *reply; // NULL between replies
    uint32_t reused;
    bool (*cancelled)(void *user);
    void *user;
    text answer, reasoning; // of the latest piece
};

// Keeps the GPU fed. Sets `ready` and `piece` when the next token has arrived, or the reply was cancelled.
bool session_poll(gnl_session *session, gnl_piece *piece, bool *ready, gnl_error *error);
// Ends any reply and empties the cache, so that the caller can queue steps of its own.
runner *session_lend_runner(gnl_session *session);
