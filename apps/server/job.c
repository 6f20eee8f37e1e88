#define _DEFAULT_SOURCE
#include "server/job.h"

#include "base/numbers.h"
#include "platform/platform.h"
#include "protocols/ignored.h"
#include "protocols/members.h"
#include "protocols/openai/errors.h"
#include "protocols/openai/openai.h"
#include "tokenizer/tokenizer.h"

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
static bool check_task(job *self, const gnl_engine *engine) {
    if (self->task == TASK_EMBED)
        return engine->embedding_context ||
               REFUSE(&self->error, "model", GNL_ERROR_UNSUPPORTED,
                      "this model was not made for embeddings; serve one that was, or start the server with --pooling");
    return engine->context ||
           REFUSE(&self->error, "model", GNL_ERROR_UNSUPPORTED,
                  "this model has no output layer, so it cannot write text; use it with /v1/embeddings");
}

static bool prepare(job *self, const served_model *served) {
    static const codec *const codecs[] = {
        [TASK_CHAT] = &openai_chat, [TASK_COMPLETE] = &openai_completions, [TASK_EMBED] = &openai_embeddings};
    const protocol_desc desc = {
        .codec = codecs[self->task],
        .request_json = text_string(&self->body),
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

static bool tokenize(job *self, const served_model *served, json_t *body) {
    if (member(body, "with_pieces") && !json_is_false(member(body, "with_pieces")))
        return refuse_member("with_pieces", &self->error);
    ignored_collect(&self->ignored, body, " content add_special parse_special with_pieces model ");
    span content = string_span(member(body, "content"));
    if (!content.data)
        return REFUSE(&self->error, "content", GNL_ERROR_ARGUMENT, "\"content\" must be a string");
    bool add_special = false, parse_special = false;
    if (!member_flag(body, "add_special", &add_special, &self->error) ||
        !member_flag(body, "parse_special", &parse_special, &self->error))
        return false;
    unsigned flags = (add_special ? 0 : GNL_TOKENIZE_NO_BOS) | (parse_special ? GNL_TOKENIZE_CONTROL : 0);
    gnl_tokens tokens = {0};
    const token_budget budget = {.cancelled = &self->cancelled};
    if (!tokenizer_encode(served->engine->model->tokenizer, content, flags, budget, &tokens, &self->error.cause))
        return false;
    // As JSON values, millions of ids would take ten times the memory.
    text_add(&self->answer, "{\"tokens\":[");
    for (size_t i = 0; i < tokens.count; i++)
        text_printf(&self->answer, "%s%d", i ? "," : "", tokens.ids[i]);
    text_add(&self->answer, "]}");
    gnl_free(tokens.ids);
    return !self->answer.failed || FAIL_MEMORY(&self->error.cause);
}

bool job_read(job *self, const served_model *served) {
    bool goes_on = false;
    if (self->task == TASK_TOKENIZE) {
        json_t *body = NULL;
        if (members_parse(&body, text_string(&self->body), &self->error))
            tokenize(self, served, body);
        json_decref(body);
    } else {
        goes_on = check_task(self, served->engine) && prepare(self, served);
    }
    return_memory(self->body.length);
    text_free(&self->body);
    return goes_on;
}

static bool has_whole_reply(const job *self) {
    return self->done && !self->request->stream;
}

size_t job_reply_bytes(const job *self) {
    return has_whole_reply(self) ? self->request->codec->whole_bytes(self->request) + 1 : 0;
}

void job_write(job *self) {
    if (self->cancelled)
        error_set(&self->error.cause, GNL_ERROR_CANCELLED, "the request was cancelled; send it again");
    bool whole = self->error.cause.status == GNL_OK && has_whole_reply(self);
    json_t *reply = whole ? self->request->codec->whole(self->request) : NULL;
    if (whole && !reply)
        (void)FAIL_MEMORY(&self->error.cause);
    text body = self->answer;
    self->answer = (text){0};
    unsigned status = 200;
    if (self->error.cause.status != GNL_OK) {
        status = api_error_status(&self->error);
        text_truncate(&body, 0);
        reply = api_error_json(&self->error, status);
    }
    if (reply || status != 200)
        json_append(&body, reply);
    json_decref(reply);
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
    text_free(&self->answer);
    text_free(&self->frames);
    free(self);
}
