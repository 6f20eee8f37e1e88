#define _DEFAULT_SOURCE
#include "server/job.h"

#include "base/numbers.h"
#include "platform/platform.h"

#include <stdlib.h>
#include <time.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

// Parsed JSON is many small blocks, which glibc would keep for good in the arena of each thread that had some.
static void return_memory(size_t json_bytes) {
#ifdef __GLIBC__
    if (json_bytes > MIB)
        malloc_trim(0);
#else
    (void)json_bytes;
#endif
}

void job_line_add(job_line *line, job *item) {
    item->next = NULL;
    *(line->first ? &line->last->next : &line->first) = item;
    line->last = item;
}

job *job_line_take(job_line *line) {
    job *item = line->first;
    if (item)
        line->first = item->next;
    return item;
}

// The engine would refuse these too, but does not know the server's remedies.
static bool check_need(job *self, const served_model *served) {
    if (gnl_model_describe(served->model)->transcribes)
        return self->endpoint->needs == NEEDS_SPEECH || self->endpoint->needs == NEEDS_TOKENIZER ||
               REFUSE(&self->error, "model", GNL_ERROR_UNSUPPORTED,
                      "this model only turns speech into text; use it with /v1/audio/transcriptions");
    if (self->endpoint->needs == NEEDS_EMBEDDINGS)
        return served->sizes.embedding_context ||
               REFUSE(&self->error, "model", GNL_ERROR_UNSUPPORTED,
                      "this model was not made for embeddings; serve one that was, or start the server with --pooling");
    return self->endpoint->needs != NEEDS_TEXT || served->sizes.context ||
           REFUSE(&self->error, "model", GNL_ERROR_UNSUPPORTED,
                  "this model has no output layer, so it cannot write text; use it with /v1/embeddings");
}

static bool prepare(job *self, const served_model *served) {
    const char *body = text_string(&self->body);
    const protocol_desc desc = {
        .codec = self->endpoint->codec,
        .request_json = body,
        .form_bytes = self->body.length,
        .recalled = self->endpoint->codec->recalls && strlen(body) < self->body.length ? body + strlen(body) + 1 : NULL,
        .model_name = served->desc.model_name,
        .control = served->desc.control,
        .truncate = served->desc.truncate,
        .takes_ids = served->desc.takes_ids,
        .random = platform_random(),
        .created = (int64_t)time(NULL),
        .arrived = self->arrived,
        .cancelled = &self->cancelled,
    };
    self->request = protocol_prepare(served->engine, &desc, &self->error);
    text_add(&self->ignored, self->request ? text_string(&self->request->ignored) : "");
    return self->request != NULL;
}

bool job_read(job *self, const served_model *served) {
    bool goes_on = check_need(self, served) && prepare(self, served) && self->request->reply;
    return_memory(self->body.length);
    text_free(&self->body);
    return goes_on;
}

// Before the reply's end, as its client may name them at once.
static void pass_kept(const job *self, text *frames) {
    text *kept = &self->request->kept;
    if (kept->length && !kept->failed)
        frame_append(frames, (frame){FRAME_KEEP, 0, self->id, {kept->data, kept->length}});
    text_free(kept);
}

void job_pass_chunks(job *self, json_t *chunks, text *scratch, text *frames) {
    size_t count = json_array_size(chunks);
    if (self->done)
        pass_kept(self, frames);
    text_truncate(scratch, 0);
    for (size_t i = 0; i < count; i++)
        wire_append_chunk(scratch, self->endpoint, json_array_get(chunks, i));
    frame_append(frames, (frame){FRAME_EVENTS, (uint32_t)count, self->id, {scratch->data, scratch->length}});
    frames->failed |= scratch->failed;
    self->chunks_sent += count;
    json_array_clear(chunks);
}

static bool has_whole_reply(const job *self) {
    return self->done && !self->request->stream;
}

size_t job_reply_bytes(const job *self) {
    return has_whole_reply(self) ? self->request->codec->whole_bytes(self->request) + 1 : 0;
}

static void write_success(job *self, text *body) {
    if (has_whole_reply(self)) {
        json_t *reply = self->request->codec->whole(self->request);
        wire_append_whole(body, self->endpoint, reply);
        json_decref(reply);
        pass_kept(self, &self->frames);
    } else if (!self->done) {
        *body = self->request->answer;
        self->request->answer = (text){0};
    } else if (self->endpoint->protocol->stream_end) {
        text_add(body, self->endpoint->protocol->stream_end);
    }
    if (body->failed)
        (void)FAIL_MEMORY(&self->error.cause);
}

void job_write(job *self) {
    if (self->cancelled)
        error_set(&self->error.cause, GNL_ERROR_CANCELLED, "the request was cancelled; send it again");
    text body = {0};
    unsigned status = 200;
    if (self->error.cause.status == GNL_OK)
        write_success(self, &body);
    if (self->error.cause.status != GNL_OK) {
        status = api_error_status(&self->error);
        text_free(&body);
        wire_append_error(&body, self->endpoint->protocol, &self->error, status, self->chunks_sent);
    }
    const gnl_usage usage = self->request ? self->request->usage : (gnl_usage){0};
    protocol_free(self->request);
    self->request = NULL;
    frame_append(&self->frames, (frame){FRAME_USAGE, 0, self->id, {(const char *)&usage, sizeof usage}});
    frame_append(&self->frames, (frame){FRAME_END, status, self->id, {body.data, body.length}});
    self->frames.failed |= body.failed;
    return_memory(body.length);
    text_free(&body);
}

void job_free(job *self) {
    text_free(&self->body);
    protocol_free(self->request);
    text_free(&self->ignored);
    text_free(&self->frames);
    free(self);
}
