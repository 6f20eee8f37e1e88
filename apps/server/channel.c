#define _DEFAULT_SOURCE
#include "server/channel.h"

#include <stdlib.h>

typedef struct frame_head {
    uint32_t kind, code;
    uint64_t id, length;
} frame_head;

typedef struct outgoing {
    uv_write_t write;
    text frames;
} outgoing;

void frame_append(text *frames, frame next) {
    const frame_head head = {next.kind, next.code, next.id, next.payload.length};
    text_append(frames, &head, sizeof head);
    if (next.payload.length)
        text_append(frames, next.payload.data, next.payload.length);
}

static void lend_block(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    channel *self = pipe->data;
    *buffer = uv_buf_init(self->block, sizeof self->block);
}

static void deliver_whole_frames(channel *self) {
    text *received = &self->received;
    size_t at = 0;
    for (frame_head head; received->length - at >= sizeof head; at += sizeof head + head.length) {
        memcpy(&head, received->data + at, sizeof head);
        if (received->length - at - sizeof head < head.length || uv_is_closing((uv_handle_t *)&self->pipe))
            break;
        span payload = {received->data + at + sizeof head, head.length};
        self->on_frame(self->user, &(frame){(frame_kind)head.kind, head.code, head.id, payload});
    }
    if (at == received->length) {
        text_free(received);
    } else if (at) {
        memmove(received->data, received->data + at, received->length - at);
        text_truncate(received, received->length - at);
    }
}

static void on_read(uv_stream_t *pipe, ssize_t length, const uv_buf_t *buffer) {
    channel *self = pipe->data;
    if (length > 0)
        text_append(&self->received, buffer->base, (size_t)length);
    if (length < 0 || self->received.failed)
        self->on_broken(self->user);
    else
        deliver_whole_frames(self);
}

void channel_listen(channel *self) {
    self->pipe.data = self;
    if (uv_read_start((uv_stream_t *)&self->pipe, lend_block, on_read) != 0)
        self->on_broken(self->user);
}

// A write fails when the other side has left. Reading finds that out too, after the frames that it left behind.
static void on_written(uv_write_t *write, int status) {
    (void)status;
    outgoing *sent = write->data;
    text_free(&sent->frames);
    free(sent);
}

void channel_send(channel *self, text *frames) {
    if (!frames->length && !frames->failed) {
        text_free(frames);
        return;
    }
    outgoing *sent = frames->failed ? NULL : malloc(sizeof *sent);
    if (!sent) {
        text_free(frames);
        self->on_broken(self->user);
        return;
    }
    *sent = (outgoing){.write.data = sent, .frames = *frames};
    *frames = (text){0};
    uv_buf_t bytes = {.base = sent->frames.data, .len = sent->frames.length};
    if (uv_write(&sent->write, (uv_stream_t *)&self->pipe, &bytes, 1, on_written) != 0)
        on_written(&sent->write, UV_EPIPE);
}
