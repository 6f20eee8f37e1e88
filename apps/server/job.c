#define _DEFAULT_SOURCE
#include "server/job.h"

#include "base/numbers.h"
#include "chat/openai/ignored.h"
#include "chat/openai/members.h"
#include "platform/platform.h"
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

static bool read_completion(job *self, const served_model *served) {
    if (!served->completer)
        return REFUSE(&self->error, "model", GNL_ERROR_UNSUPPORTED,
                      "this model has no output layer, so it cannot write text; use it with /v1/embeddings");
    const completion_desc desc = {
        .chat = self->task == TASK_CHAT,
        .request_json = text_string(&self->body),
        .model_name = served->desc.model_name,
        .chat_template = served->chat_template,
        .control = served->desc.control,
        .random = platform_random(),
        .created = (int64_t)time(NULL),
        .seconds = self->arrived,
        .budget = {served->context, &self->cancelled},
    };
    self->completion = completion_create(served->completer, &desc, &self->error);
    text_add(&self->ignored, self->completion ? completion_ignored(self->completion) : "");
    return self->completion != NULL;
}

static bool read_embeddings(job *self, const served_model *served) {
    if (!served->embedding_context)
        return REFUSE(&self->error, "model", GNL_ERROR_UNSUPPORTED,
                      "this model was not made for embeddings; serve one that was, or start the server with --pooling");
    const embeddings_desc desc = {.request_json = text_string(&self->body),
                                  .budget = {served->embedding_context, &self->cancelled},
                                  .truncate = served->desc.truncate,
                                  .takes_ids = served->desc.takes_ids};
    if (!embeddings_request_read(&self->embeddings, served->model, &desc, &self->error))
        return false;
    text_add(&self->ignored, text_string(&self->embeddings.ignored));
    self->vectors = calloc(self->embeddings.count + 1, served->model->info.width * sizeof *self->vectors);
    return self->vectors || FAIL_MEMORY(&self->error.cause);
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
    if (!tokenizer_encode(served->model->tokenizer, content, flags, budget, &tokens, &self->error.cause))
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
        goes_on = self->task == TASK_EMBED ? read_embeddings(self, served) : read_completion(self, served);
    }
    return_memory(self->body.length);
    text_free(&self->body);
    return goes_on;
}

size_t job_reply_bytes(const job *self, const served_model *served) {
    enum { NUMBER_BYTES = 12, TOKEN_BYTES = 8, LOGPROBS_BYTES = 1024 };
    const json_t *first_choice = json_array_get(json_object_get(self->reply, "choices"), 0);
    size_t token_bytes = member(first_choice, "logprobs") ? LOGPROBS_BYTES : TOKEN_BYTES;
    return self->embedded * served->model->info.width * NUMBER_BYTES +
           (self->reply ? self->counts.reply_tokens * token_bytes + 1 : 0);
}

void job_write(job *self, const served_model *served) {
    if (self->cancelled)
        error_set(&self->error.cause, GNL_ERROR_CANCELLED, "the request was cancelled; send it again");
    if (self->task == TASK_EMBED && self->error.cause.status == GNL_OK && self->embedded == self->embeddings.count) {
        self->counts.prompt_tokens = self->embeddings.tokens;
        self->reply =
            embeddings_reply(&self->embeddings, self->vectors, served->model->info.width, served->desc.model_name);
        if (!self->reply)
            (void)FAIL_MEMORY(&self->error.cause);
    }
    text body = self->answer;
    self->answer = (text){0};
    unsigned status = 200;
    if (self->error.cause.status != GNL_OK) {
        status = api_error_status(&self->error);
        text_truncate(&body, 0);
        json_decref(self->reply);
        self->reply = api_error_json(&self->error, status);
    }
    if (self->reply || status != 200)
        json_append(&body, self->reply);
    json_decref(self->reply);
    self->reply = NULL;
    frame_append(&self->frames, (frame){FRAME_USAGE, 0, self->id, {(const char *)&self->counts, sizeof self->counts}});
    frame_append(&self->frames, (frame){FRAME_END, status, self->id, {body.data, body.length}});
    self->frames.failed |= body.failed;
    return_memory(body.length);
    text_free(&body);
}

void job_free(job *self) {
    text_free(&self->body);
    if (self->completion)
        completion_free(self->completion);
    embeddings_request_free(&self->embeddings);
    free(self->vectors);
    text_free(&self->ignored);
    json_decref(self->reply);
    text_free(&self->answer);
    text_free(&self->frames);
    free(self);
}
