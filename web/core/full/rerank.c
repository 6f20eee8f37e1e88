// The exports for a rerank request. Its pairs run as the texts of embed.c do.
#include "protocols/cohere/rerank.h"

#include "../core.h"
#include "platform/platform.h"

#include <stdlib.h>

// Answers with the number of pairs. Call core_end_rerank even if this fails.
const char *EXPORT(core_begin_rerank)(core *c, const char *request, const char *model_name) {
    embedding *job = &c->embedding;
    const protocol_desc desc = {.request_json = request, .model_name = model_name, .random = platform_random()};
    api_error error = {0};
    text ignored = {0};
    job->ranking = calloc(1, sizeof *job->ranking);
    if (!job->ranking)
        return core_answer(c, NULL);
    bool read = rerank_request_read(job->ranking, c->model, c->context, &desc, &ignored, &error);
    c->error = error.cause;
    ignored_log_names(&c->ignored, text_string(&ignored), gpu_logger(c->device));
    text_free(&ignored);
    job->texts = job->ranking->pairs.items;
    job->count = job->ranking->pairs.count;
    return read ? core_answer(c, json_integer((json_int_t)job->count)) : NULL;
}

const char *EXPORT(core_rerank_reply)(core *c, const float *scores) {
    return core_answer(c, rerank_reply(c->embedding.ranking, scores));
}

// Before core_end_embedding.
void EXPORT(core_end_rerank)(core *c) {
    embedding *job = &c->embedding;
    if (job->ranking)
        rerank_request_free(job->ranking);
    free(job->ranking);
    job->ranking = NULL;
    job->texts = NULL;
    job->count = 0;
}
