// The codecs as gunnel/openai.h offers them.
#include "base/json_text.h"
#include "base/numbers.h"
#include "engine/reply.h"
#include "platform/platform.h"
#include "protocols/cohere/rerank.h"
#include "protocols/openai/openai.h"
#include "protocols/openai/transcriptions.h"

#include <stdlib.h>
#include <time.h>

struct gnl_openai {
    protocol_request *request;
    json_t *ready;
    size_t taken; // of `ready`
    bool ended;
    api_error failure; // follows what is ready
    text json;
};

gnl_openai *gnl_openai_prepare(gnl_engine *engine, const gnl_openai_desc *desc, gnl_error *error) {
    static const codec *const codecs[] = {[GNL_OPENAI_CHAT] = &openai_chat,
                                          [GNL_OPENAI_COMPLETIONS] = &openai_completions,
                                          [GNL_OPENAI_EMBEDDINGS] = &openai_embeddings,
                                          [GNL_OPENAI_TRANSCRIPTIONS] = &openai_transcriptions,
                                          [GNL_OPENAI_TRANSLATIONS] = &openai_translations,
                                          [GNL_OPENAI_RERANK] = &cohere_rerank};
    if (!engine || !desc || !desc->request_json || (size_t)desc->route >= COUNT_OF(codecs)) {
        error_set(error, GNL_ERROR_ARGUMENT, "a request needs an engine, one of the routes, and its JSON");
        return NULL;
    }
    const protocol_desc how = {.codec = codecs[desc->route],
                               .request_json = desc->request_json,
                               .model_name = desc->model_name ? desc->model_name : engine->model->info.architecture,
                               .control = desc->control,
                               .truncate = desc->truncate,
                               .takes_ids = desc->takes_ids,
                               .recording = codecs[desc->route]->form_reply_type ? desc->recording : NULL,
                               .random = platform_random(),
                               .created = (int64_t)time(NULL),
                               .arrived = platform_seconds()};
    api_error problem = {0};
    gnl_openai *self = calloc(1, sizeof *self);
    if (self && (self->ready = json_array()))
        self->request = protocol_prepare(engine, &how, &problem);
    else
        (void)FAIL_MEMORY(&problem.cause);
    if (api_error_pass(self && self->request, &problem, error))
        return self;
    gnl_openai_free(self);
    return NULL;
}

bool gnl_openai_submit(gnl_openai *request, gnl_error *error) {
    if (!request)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_openai_submit was given NULL; check the result of gnl_openai_prepare");
    return gnl_reply_submit(request->request->reply, error);
}

const char *gnl_openai_ignored(const gnl_openai *request) {
    return text_string(&request->request->ignored);
}

static void refill(gnl_openai *self) {
    protocol_request *request = self->request;
    json_array_clear(self->ready);
    self->taken = 0;
    if (!protocol_poll(request, self->ready, &self->ended, &self->failure))
        self->ended = true;
    else if (self->ended && !request->stream && json_array_append_new(self->ready, request->codec->whole(request)))
        (void)FAIL_MEMORY(&self->failure.cause);
}

bool gnl_openai_next(gnl_openai *request, const char **json, bool *done, gnl_error *error) {
    if (!request || !json || !done)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_openai_next was given NULL; pass a request, and places for its results");
    if (request->request->reply->phase == REPLY_PREPARED)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the request is not under way; submit it first");
    if (!request->ended && request->taken == json_array_size(request->ready))
        refill(request);
    const json_t *next = json_array_get(request->ready, request->taken);
    bool failed = request->failure.cause.status != GNL_OK;
    request->taken += next != NULL;
    text_truncate(&request->json, 0);
    if (next)
        json_append(&request->json, next);
    *json = next ? request->json.data : NULL;
    *done = request->ended && !failed && request->taken == json_array_size(request->ready);
    return request->json.failed ? FAIL_MEMORY(error) : api_error_pass(next || !failed, &request->failure, error);
}

void gnl_openai_free(gnl_openai *request) {
    if (!request)
        return;
    protocol_free(request->request);
    json_decref(request->ready);
    text_free(&request->json);
    free(request);
}
