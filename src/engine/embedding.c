#include "engine/embedding.h"

#include "base/numbers.h"
#include "session/embedder.h"

#include <stdlib.h>

bool embedding_check_engine(const gnl_engine *engine, api_error *error) {
    return engine->embedder ||
           REFUSE(error, "model", GNL_ERROR_UNSUPPORTED, "%s",
                  engine->model->info.pooling
                      ? "this engine gives no embeddings; create one for them"
                      : "this model was not made for embeddings; use one that was, or set the pooling");
}

gnl_reply *embedding_prepare(gnl_engine *engine, reply_texts texts, api_error *error) {
    if (!embedder_check_use(engine->model, texts.pairs, &error->cause) ||
        !embedder_settle_dimensions(engine->model, &texts.dimensions, &error->cause)) {
        api_error_blame(error, "model", NULL);
        return NULL;
    }
    gnl_reply *reply = calloc(1, sizeof *reply);
    if (!reply) {
        (void)FAIL_MEMORY(&error->cause);
        return NULL;
    }
    reply->engine = engine;
    reply->texts = texts;
    return reply;
}

// A reply with texts left goes to the back, so that a large one does not hold up small ones.
static void take_vectors(const gnl_engine *engine, gnl_reply *reply, size_t count) {
    reply_texts *texts = &reply->texts;
    float *vectors = texts->vectors + texts->embedded * texts->dimensions;
    bool fine = embedder_collect(engine->embedder, count, vectors, &reply->failure.cause);
    for (; fine && count; count--, texts->embedded++)
        texts->tokens += MIN(texts->items[texts->embedded].count, engine->embedding_context);
    if (fine && texts->embedded < texts->count)
        reply_go_last(reply);
    else
        reply_end(reply);
}

static void collect(gnl_engine *engine) {
    gnl_embedder *embedder = engine->embedder;
    if (!replay_is_submitted(&embedder->queue) || !gpu_readback_data(engine->model->device, embedder->readback))
        return;
    if (engine->embedding)
        take_vectors(engine, engine->embedding, engine->texts_in_step);
    engine->embedding = NULL;
    engine->texts_in_step = 0;
}

// All texts are checked before the first step, so later steps look only at those that they may take.
static bool ready_embedder(gnl_reply *reply) {
    const reply_texts *texts = &reply->texts;
    gnl_embedder *embedder = reply->engine->embedder;
    size_t count = texts->embedded ? MIN(texts->count - texts->embedded, EMBEDDER_STEP_TEXTS) : texts->count;
    embedder->desc.truncate = texts->truncate;
    embedder->desc.dimensions = texts->dimensions;
    gnl_error *error = &reply->failure.cause;
    return (embedder_set_pooling(embedder, texts->pooling ? texts->pooling : reply->engine->pooling, error) &&
            embedder_prepare(embedder, texts->items + texts->embedded, count, error)) ||
           api_error_blame(&reply->failure, "input", NULL);
}

bool embedding_begin(gnl_reply *reply) {
    return reply->engine->texts_in_step || ready_embedder(reply);
}

static void queue_texts(gnl_engine *engine, gnl_reply *reply) {
    const reply_texts *texts = &reply->texts;
    size_t taken = 0;
    if (ready_embedder(reply) && embedder_queue(engine->embedder, texts->items + texts->embedded,
                                                texts->count - texts->embedded, &taken, &reply->failure.cause)) {
        engine->embedding = reply;
        engine->texts_in_step = taken;
    } else {
        reply_end(reply);
    }
}

bool embedding_poll(gnl_engine *engine, gnl_error *error) {
    if (engine->texts_in_step)
        collect(engine);
    for (gnl_reply *reply = engine->first, *next; reply && !engine->texts_in_step; reply = next) {
        next = reply->next;
        if (reply->texts.count)
            queue_texts(engine, reply);
    }
    return !engine->texts_in_step || replay_advance(&engine->embedder->queue, engine->model->device, error);
}

// ---- The public face ----

static bool copy_texts(gnl_reply *reply, gnl_error *error) {
    reply_texts *texts = &reply->texts;
    arena *memory = &reply->request.memory;
    gnl_tokens *items = arena_alloc(memory, texts->count, sizeof *items);
    texts->vectors = arena_alloc(memory, texts->count, texts->dimensions * sizeof *texts->vectors);
    if (!items || !texts->vectors)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < texts->count; i++) {
        gnl_tokens given = texts->items[i];
        if (!given.ids || !given.count)
            continue; // which the embedder refuses
        items[i] = (gnl_tokens){arena_alloc(memory, given.count, sizeof *given.ids), given.count};
        if (!items[i].ids)
            return FAIL_MEMORY(error);
        memcpy(items[i].ids, given.ids, given.count * sizeof *given.ids);
    }
    texts->items = items;
    return true;
}

gnl_reply *gnl_embedding_start(gnl_engine *engine, const gnl_embedding_desc *desc, gnl_error *error) {
    if (!engine || !desc || !desc->texts || !desc->text_count) {
        error_set(error, GNL_ERROR_ARGUMENT, "embeddings need an engine, and at least one text");
        return NULL;
    }
    const reply_texts texts = {.items = desc->texts,
                               .count = desc->text_count,
                               .truncate = desc->truncate,
                               .dimensions = desc->dimensions,
                               .pooling = desc->pooling};
    api_error problem = {0};
    gnl_reply *reply = embedding_check_engine(engine, &problem) ? embedding_prepare(engine, texts, &problem) : NULL;
    if (api_error_pass(reply && copy_texts(reply, &problem.cause) && reply_submit(reply, &problem), &problem, error))
        return reply;
    gnl_reply_free(reply);
    return NULL;
}

const float *gnl_reply_vectors(const gnl_reply *reply) {
    return reply->texts.embedded == reply->texts.count ? reply->texts.vectors : NULL;
}
