// The pipe between the front and its worker. Both run one program, so structs travel as they lie in memory.
#pragma once

#include "base/text.h"

#include <uv.h>

enum { CHANNEL_DESCRIPTOR = 3 }; // in the worker

typedef enum frame_kind {
    // To the worker.
    FRAME_TEMPLATE, // the first; the payload is that of --chat-template, or empty
    FRAME_REQUEST,  // `code` is an endpoint's number, and the payload its body, with what recall_attach adds
    FRAME_CANCEL,
    // To the front, about a request.
    FRAME_TAKEN,   // it has arrived, so it is to blame if the worker dies
    FRAME_IGNORED, // the parameters that the worker does not know, as protocols/ignored.h lists them
    FRAME_EVENTS,  // a stream's next chunks, framed; `code` counts them
    FRAME_KEEP,    // records for recall_keep
    FRAME_USAGE,   // a gnl_usage, even after a cancel
    FRAME_END,     // `code` is the HTTP status, and the payload a JSON body, or a stream's last bytes
    // To the front, about the worker.
    FRAME_READY,  // `code` is the number of places, and the payload what the worker adds to the model's "meta"
    FRAME_LOAD,   // a gnl_engine_info; one comes each second at least, while the engine's loop turns
    FRAME_FAILED, // a gnl_error
} frame_kind;

typedef struct frame {
    frame_kind kind;
    uint32_t code;
    uint64_t id; // of the request
    span payload;
} frame;

void frame_append(text *frames, frame next);

typedef struct channel {
    uv_pipe_t pipe;
    void (*on_frame)(void *user, const frame *next);
    void (*on_broken)(void *user); // the other side has left, or memory ran out; may be called again
    void *user;
    text received;
    char block[1 << 16];
} channel;

// Call it once the pipe is open. When that has closed, free `received`.
void channel_listen(channel *self);
// Takes the frames and leaves `frames` empty. Never blocks.
void channel_send(channel *self, text *frames);
