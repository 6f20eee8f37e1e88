// The exports that turn texts into vectors.
#include "base/array.h"
#include "core.h"

#include <stdlib.h>

static bool open_embedder(core *c, uint32_t context) {
    gnl_engine_free(c->embedding.engine);
    c->embedding.engine =
        gnl_engine_create(c->model, &(gnl_engine_desc){.context = context, .use = GNL_USE_EMBEDDINGS}, &c->error);
    return c->embedding.engine != NULL;
}

// The context of replies may be more than embeddings can take, so there it is only a limit.
bool core_need_embedder(core *c) {
    if (c->embedding.engine)
        return true;
    if (!c->writer)
        return open_embedder(c, c->context);
    return open_embedder(c, 0) &&
           (gnl_engine_describe(c->embedding.engine).embedding_context <= c->context || open_embedder(c, c->context));
}

// Forgets the texts and their vectors.
void EXPORT(core_end_embedding)(core *c, bool keeps_plans) {
    embedding *job = &c->embedding;
    for (size_t i = 0; i < job->count; i++)
        free(job->texts[i].ids);
    free(job->texts);
    gnl_reply_free(job->reply);
    if (!keeps_plans)
        gnl_engine_free(job->engine);
    *job = (embedding){.engine = keeps_plans ? job->engine : NULL};
}

// `data` is `length` bytes of text, or else of token ids.
const char *EXPORT(core_add_text)(core *c, const char *data, size_t length, bool is_text, const char *input_type) {
    embedding *job = &c->embedding;
    if (!ARRAY_RESERVE(job->texts, job->capacity, job->count + 1))
        return core_answer(c, NULL);
    gnl_tokens *tokens = &job->texts[job->count];
    if (is_text) {
        if (!gnl_embedding_tokens(c->model, input_type, data, length, tokens, &c->error))
            return NULL;
    } else {
        *tokens = (gnl_tokens){malloc(length + 1), length / sizeof *tokens->ids};
        if (!tokens->ids)
            return core_answer(c, NULL);
        memcpy(tokens->ids, data, length);
    }
    job->count++;
    return core_status(true);
}

// Checks the texts, and builds their plan.
const char *EXPORT(core_start_embedding)(core *c, uint32_t pooling, bool truncate, uint32_t dimensions) {
    embedding *job = &c->embedding;
    const gnl_embedding_desc desc = {job->texts, job->count, (gnl_pooling)pooling, dimensions, truncate};
    job->reply = core_need_embedder(c) ? gnl_embedding_start(job->engine, &desc, &c->error) : NULL;
    return core_status(job->reply);
}

// Answers with the vectors' address and the tokens that were read, or with null until all have arrived.
const char *EXPORT(core_poll_embedding)(core *c) {
    const embedding *job = &c->embedding;
    gnl_event event;
    if (!gnl_engine_poll(job->engine, &c->error) || !gnl_reply_next(job->reply, &event, &c->error))
        return NULL;
    if (event.kind != GNL_EVENT_DONE)
        return "null";
    return core_answer(c, json_pack("{sI sI}", "address", (json_int_t)(uintptr_t)gnl_reply_vectors(job->reply),
                                    "tokens", (json_int_t)event.usage.prompt_tokens));
}
