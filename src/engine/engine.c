// Moves every reply that is under way a step on.
#include "engine/engine.h"

#include "engine/embedding.h"
#include "engine/speech.h"
#include "platform/platform.h"
#include "session/embedder.h"

#include <stdlib.h>

static gnl_engine *allocate(gnl_model *model, const char *chat_template, gnl_error *error) {
    gnl_engine *engine = calloc(1, sizeof *engine);
    text copy = {0};
    if (engine && chat_template)
        text_add(&copy, chat_template);
    if (!engine || copy.failed) {
        free(engine);
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    *engine = (gnl_engine){.model = model, .chat_template = copy.data};
    return engine;
}

static bool open_scheduler(gnl_engine *engine, const gnl_engine_desc *desc, gnl_error *error) {
    uint32_t suitable = scheduler_suitable_parallel(gpu_capabilities(engine->model->device)->pace == GPU_DISCRETE);
    const scheduler_desc sizes = {.context = desc->context,
                                  .batch = desc->batch,
                                  .parallel = desc->parallel == GNL_PARALLEL_AUTO ? suitable : desc->parallel,
                                  .cache_tokens = desc->cache_tokens,
                                  .drafts = desc->speculate};
    engine->scheduler = scheduler_create(engine->model, &sizes, error);
    engine->context = engine->scheduler ? scheduler_describe(engine->scheduler).context : 0;
    return engine->scheduler != NULL;
}

// A model that writes text does without the embeddings that nobody asked for, if they cannot be had.
static bool open_embedder(gnl_engine *engine, const gnl_engine_desc *desc, gnl_error *error) {
    gnl_model *model = engine->model;
    bool only = desc->use == GNL_USE_EMBEDDINGS, needed = only || desc->pooling || model->shape.headless;
    if (!needed && !model->info.pooling)
        return true;
    gnl_error problem = {0};
    engine->pooling = desc->pooling;
    // Each request sets the pooling anew, so any will do until one comes.
    gnl_pooling pooling = only && !desc->pooling ? GNL_POOLING_MEAN : desc->pooling;
    engine->embedder = gnl_embedder_create(model, &(gnl_embedder_desc){pooling, .context = desc->context}, &problem);
    if (engine->embedder)
        engine->embedding_context = engine->embedder->desc.context;
    else if (needed)
        return FAIL(error, problem.status, "%s", problem.message);
    else
        log_write(gpu_logger(model->device), GNL_LOG_WARNING, "the model gives no embeddings: %s", problem.message);
    return true;
}

static bool open_parts(gnl_engine *engine, const gnl_engine_desc *desc, gnl_error *error) {
    const gnl_model_info *model = &engine->model->info;
    if (desc->use == GNL_USE_TEXT)
        return open_scheduler(engine, desc, error);
    if (desc->use == GNL_USE_EMBEDDINGS)
        return open_embedder(engine, desc, error);
    return (model->transcribes ? speech_open(engine, error) : open_embedder(engine, desc, error)) &&
           (!model->writes_text || open_scheduler(engine, desc, error));
}

gnl_engine *gnl_engine_create(gnl_model *model, const gnl_engine_desc *desc, gnl_error *error) {
    if (!model) {
        error_set(error, GNL_ERROR_ARGUMENT, "an engine needs a model; check the result of gnl_model_load");
        return NULL;
    }
    const gnl_engine_desc asked = desc ? *desc : (gnl_engine_desc){0};
    gnl_engine *engine = model_check_device(model, error) ? allocate(model, asked.chat_template, error) : NULL;
    if (engine && open_parts(engine, &asked, error))
        return engine;
    gnl_engine_free(engine);
    return NULL;
}

void gnl_engine_free(gnl_engine *engine) {
    if (!engine)
        return;
    scheduler_free(engine->scheduler);
    gnl_embedder_free(engine->embedder);
    speech_close(engine);
    token_index_free(engine->index);
    free(engine->chat_template);
    free(engine);
}

gnl_engine_info gnl_engine_describe(const gnl_engine *engine) {
    scheduler_info load = engine->scheduler ? scheduler_describe(engine->scheduler) : (scheduler_info){.parallel = 1};
    for (const gnl_reply *reply = engine->first; reply; reply = reply->next)
        load.waiting += reply_held_back(reply);
    return (gnl_engine_info){.context = engine->context,
                             .embedding_context = engine->embedding_context,
                             .parallel = load.parallel,
                             .running = load.running,
                             .waiting = load.waiting,
                             .cache_tokens = load.cache_tokens,
                             .used_tokens = load.used_tokens,
                             .busy = gpu_in_flight(engine->model->device) > 0,
                             .cache_bytes = load.cache_bytes,
                             .work_bytes = load.work_bytes,
                             .preemptions = load.preemptions,
                             .drafted = load.drafted,
                             .accepted = load.accepted};
}

bool gnl_engine_compile(gnl_engine *engine, uint32_t longest_prompt, gnl_error *error) {
    if (!engine)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_engine_compile was given NULL; pass an engine");
    return !engine->scheduler ||
           scheduler_build_plans(engine->scheduler, longest_prompt ? longest_prompt : UINT32_MAX, error);
}

bool gnl_engine_warm_up(gnl_engine *engine, gnl_error *error) {
    if (!engine)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_engine_warm_up was given NULL; pass an engine");
    if (!engine->scheduler)
        return true;
    // A software device takes minutes to compile every plan, and is too slow for a late one to matter.
    bool software = gpu_capabilities(engine->model->device)->pace == GPU_CPU;
    return (software || gnl_engine_compile(engine, 0, error)) &&
           (!engine->model->tokenizer || reply_index_tokens(engine, error));
}

// ---- Polling ----

// A rest only makes sense while a quick reply can use the time.
static void pause_slow_replies(gnl_engine *engine, double now) {
    bool quick_ones_run = false;
    engine->resting = 0;
    for (const gnl_reply *reply = engine->first; reply; reply = reply->next) {
        bool resting = rest_choices_awake(&reply->rest, now, GNL_MAX_CHOICES) < GNL_MAX_CHOICES;
        bool running = reply_is_running(reply);
        engine->resting += resting && running;
        quick_ones_run |= (!resting && running) || reply->texts.count;
    }
    for (gnl_reply *reply = engine->first; reply; reply = reply->next)
        reply_pause(reply, quick_ones_run ? rest_choices_awake(&reply->rest, now, GNL_MAX_CHOICES) : GNL_MAX_CHOICES);
}

static void advance_replies(gnl_engine *engine) {
    double now = platform_seconds();
    for (gnl_reply *reply = engine->first, *next; reply; reply = next) {
        next = reply->next;
        if (reply->texts.count)
            continue;
        double began = now;
        reply_advance(reply, began);
        now = platform_seconds();
        rest_note_work(&reply->rest, began, now, engine->resting);
    }
    pause_slow_replies(engine, now);
}

// Embeddings go first, since a reply would fill any room. They leave it the time until their step is back.
static bool poll(gnl_engine *engine, gnl_error *error) {
    gnl_device *device = engine->model->device;
    uint32_t in_flight = gpu_in_flight(device);
    if (!(engine->scheduler ? scheduler_collect(engine->scheduler, error) : gpu_poll(device, error)))
        return false;
    engine->stepped = in_flight ? gpu_in_flight(device) < in_flight : engine->first != NULL;
    (engine->transcriber ? speech_poll : advance_replies)(engine);
    if (engine->stepped)
        engine->stepped_at = platform_seconds();
    return embedding_poll(engine, error) && (!engine->scheduler || scheduler_feed(engine->scheduler, error));
}

bool gnl_engine_poll(gnl_engine *engine, gnl_error *error) {
    if (!engine)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_engine_poll was given NULL; pass an engine");
    gnl_error problem;
    if (poll(engine, &problem))
        return true;
    while (engine->first) {
        engine->first->failure.cause = problem;
        reply_end(engine->first);
    }
    return FAIL(error, problem.status, "%s", problem.message);
}
