#include "engine/embedding.h"

#include "base/numbers.h"
#include "session/embedder.h"

#include <stdlib.h>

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

static void queue_texts(gnl_engine *engine, gnl_reply *reply) {
    const gnl_tokens *rest = reply->texts.items + reply->texts.embedded;
    size_t left = reply->texts.count - reply->texts.embedded, taken = 0;
    gnl_error *error = &reply->failure.cause;
    engine->embedder->desc.truncate = reply->texts.truncate;
    engine->embedder->desc.dimensions = reply->texts.dimensions;
    if (embedder_prepare(engine->embedder, rest, left, error) &&
        embedder_queue(engine->embedder, rest, left, &taken, error)) {
        engine->embedding = reply;
        engine->texts_in_step = taken;
    } else {
        api_error_blame(&reply->failure, "input", NULL);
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
