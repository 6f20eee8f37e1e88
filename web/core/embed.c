// The exports that turn texts into vectors.
#include "base/array.h"
#include "base/numbers.h"
#include "engine.h"

#include <stdlib.h>

// Each request sets the pooling anew.
bool engine_open_embedder(engine *e, uint32_t context) {
    const gnl_embedder_desc desc = {.pooling = GNL_POOLING_MEAN, .context = context};
    e->embedding.embedder = gnl_embedder_create(e->model, &desc, &e->error);
    return e->embedding.embedder != NULL;
}

// Forgets the texts. The embedder keeps its plan for the next request, unless this one failed.
void EXPORT(engine_end_embedding)(engine *e, bool succeeded) {
    embedding *job = &e->embedding;
    for (size_t i = 0; i < job->count; i++)
        free(job->texts[i].ids);
    free(job->texts);
    free(job->vectors);
    if (!succeeded)
        gnl_embedder_free(job->embedder);
    *job = (embedding){.embedder = succeeded ? job->embedder : NULL};
}

// `data` is `length` bytes of text, or else of token ids. Answers with the number of tokens.
const char *EXPORT(engine_add_text)(engine *e, const char *data, size_t length, bool is_text) {
    embedding *job = &e->embedding;
    if (!ARRAY_RESERVE(job->texts, job->capacity, job->count + 1))
        return engine_answer(e, NULL);
    gnl_tokens *tokens = &job->texts[job->count];
    if (is_text) {
        if (!gnl_tokenize(e->model->tokenizer, data, length, 0, tokens, &e->error))
            return NULL;
    } else {
        *tokens = (gnl_tokens){malloc(length + 1), length / sizeof *tokens->ids};
        if (!tokens->ids)
            return engine_answer(e, NULL);
        memcpy(tokens->ids, data, length);
    }
    job->count++;
    return engine_answer(e, json_integer((json_int_t)tokens->count));
}

// Checks the texts. Answers with the most tokens that are read of each.
const char *EXPORT(engine_prepare_embedding)(engine *e, uint32_t pooling, bool truncate) {
    embedding *job = &e->embedding;
    // A session's context may be more than an embedder can take.
    if (!job->embedder && !engine_open_embedder(e, e->session ? 0 : e->context))
        return NULL;
    gnl_embedder_desc *desc = &job->embedder->desc;
    desc->context = MIN(desc->context, e->context);
    desc->truncate = truncate;
    if (!embedder_set_pooling(job->embedder, (gnl_pooling)pooling, &e->error) ||
        !embedder_prepare(job->embedder, job->texts, job->count, &e->error))
        return NULL;
    return engine_answer(e, json_integer(desc->context));
}

// Queues a step for some of the texts that follow the first `done`. Answers with their number.
const char *EXPORT(engine_queue_vectors)(engine *e, size_t done) {
    embedding *job = &e->embedding;
    if (!embedder_queue(job->embedder, job->texts + done, job->count - done, &job->taken, &e->error))
        return NULL;
    free(job->vectors);
    job->vectors = calloc(job->taken, e->model->info.width * sizeof *job->vectors);
    return engine_answer(e, job->vectors ? json_integer((json_int_t)job->taken) : NULL);
}

// Answers with the address of the step's vectors, or 0 until they have arrived.
const char *EXPORT(engine_poll_vectors)(engine *e) {
    const embedding *job = &e->embedding;
    gnl_embedder *embedder = job->embedder;
    if (!replay_advance(&embedder->queue, e->device, &e->error))
        return NULL;
    if (!replay_is_submitted(&embedder->queue) || !gpu_readback_data(e->device, embedder->readback))
        return "0";
    if (!embedder_collect(embedder, job->taken, job->vectors, &e->error))
        return NULL;
    return engine_answer(e, json_integer((json_int_t)(uintptr_t)job->vectors));
}
