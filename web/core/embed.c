// The exports that turn texts into vectors.
#include "base/array.h"
#include "base/numbers.h"
#include "core.h"

#include <stdlib.h>

// Each request sets the pooling anew.
bool core_open_embedder(core *c, uint32_t context) {
    const gnl_embedder_desc desc = {.pooling = GNL_POOLING_MEAN, .context = context};
    c->embedding.embedder = gnl_embedder_create(c->model, &desc, &c->error);
    return c->embedding.embedder != NULL;
}

// Forgets the texts. The embedder keeps its plan for the next request, unless this one failed.
void EXPORT(core_end_embedding)(core *c, bool succeeded) {
    embedding *job = &c->embedding;
    for (size_t i = 0; i < job->count; i++)
        free(job->texts[i].ids);
    free(job->texts);
    free(job->vectors);
    if (!succeeded)
        gnl_embedder_free(job->embedder);
    *job = (embedding){.embedder = succeeded ? job->embedder : NULL};
}

// `data` is `length` bytes of text, or else of token ids. Answers with the number of tokens.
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
    return core_answer(c, json_integer((json_int_t)tokens->count));
}

// Checks the texts. Answers with the most tokens that are read of each.
const char *EXPORT(core_prepare_embedding)(core *c, uint32_t pooling, bool truncate, uint32_t dimensions) {
    embedding *job = &c->embedding;
    // A session's context may be more than an embedder can take.
    if (!job->embedder && !core_open_embedder(c, c->session ? 0 : c->context))
        return NULL;
    gnl_embedder_desc *desc = &job->embedder->desc;
    desc->context = MIN(desc->context, c->context);
    desc->truncate = truncate;
    desc->dimensions = dimensions;
    if (!embedder_check_use(c->model, job->ranking != NULL, &c->error) ||
        !embedder_settle_dimensions(c->model, &desc->dimensions, &c->error) ||
        !embedder_set_pooling(job->embedder, (gnl_pooling)pooling, &c->error) ||
        !embedder_prepare(job->embedder, job->texts, job->count, &c->error))
        return NULL;
    return core_answer(c, json_integer(desc->context));
}

// Queues a step for some of the texts that follow the first `done`. Answers with their number.
const char *EXPORT(core_queue_vectors)(core *c, size_t done) {
    embedding *job = &c->embedding;
    if (!embedder_queue(job->embedder, job->texts + done, job->count - done, &job->taken, &c->error))
        return NULL;
    free(job->vectors);
    job->vectors = calloc(job->taken, c->model->info.width * sizeof *job->vectors);
    return core_answer(c, job->vectors ? json_integer((json_int_t)job->taken) : NULL);
}

// Answers with the address of the step's vectors, or 0 until they have arrived.
const char *EXPORT(core_poll_vectors)(core *c) {
    const embedding *job = &c->embedding;
    gnl_embedder *embedder = job->embedder;
    if (!replay_advance(&embedder->queue, c->device, &c->error))
        return NULL;
    if (!replay_is_submitted(&embedder->queue) || !gpu_readback_data(c->device, embedder->readback))
        return "0";
    if (!embedder_collect(embedder, job->taken, job->vectors, &c->error))
        return NULL;
    return core_answer(c, json_integer((json_int_t)(uintptr_t)job->vectors));
}
