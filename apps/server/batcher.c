#define _DEFAULT_SOURCE
#include "server/batcher.h"

#include "base/numbers.h"
#include "platform/platform.h"
#include "session/embedder.h"

#include <time.h>

static bool open_writer(batcher *self, gnl_error *error) {
    served_model *served = &self->served;
    gpu_class pace = gpu_capabilities(served->model->device)->pace;
    if (!served->desc.parallel)
        served->desc.parallel = pace == GPU_DISCRETE ? 16 : 4;
    const scheduler_desc desc = {.context = served->desc.context,
                                 .parallel = served->desc.parallel,
                                 .cache_tokens = served->desc.cache_tokens,
                                 .guesses = served->desc.guesses};
    self->scheduler = scheduler_create(served->model, &desc, error);
    // A software device takes minutes to compile every plan, and is too slow for a late one to matter.
    if (!self->scheduler || (pace != GPU_CPU && !scheduler_build_plans(self->scheduler, error)))
        return false;
    served->context = scheduler_describe(self->scheduler).context;
    served->completer = completer_create(served->model, error);
    return served->completer && completer_prepare(served->completer, error);
}

bool batcher_open(batcher *self, gnl_error *error) {
    gnl_model *model = self->served.model;
    const worker_desc *desc = &self->served.desc;
    self->chunks = json_array();
    if (!self->chunks)
        return FAIL_MEMORY(error);
    if (desc->pooling || model->info.pooling || model->shape.headless) {
        self->embedder =
            gnl_embedder_create(model, &(gnl_embedder_desc){.pooling = desc->pooling, .context = desc->context}, error);
        if (!self->embedder)
            return false;
        self->served.embedding_context = self->embedder->desc.context;
    }
    return model->shape.headless || open_writer(self, error);
}

void batcher_close(batcher *self) {
    if (self->served.completer)
        completer_free(self->served.completer);
    if (self->scheduler)
        scheduler_free(self->scheduler);
    gnl_embedder_free(self->embedder);
    json_decref(self->chunks);
    text_free(&self->events);
    text_free(&self->frames);
}

scheduler_info batcher_load(const batcher *self) {
    if (!self->scheduler)
        return (scheduler_info){.context = self->embedder->desc.context, .parallel = 1};
    scheduler_info load = scheduler_describe(self->scheduler);
    for (const job *item = self->writing.first; item; item = item->next)
        load.waiting += completion_held_back(item->completion);
    return load;
}

json_t *batcher_describe_model(const batcher *self) {
    const gnl_model *model = self->served.model;
    const gnl_sampling *sampling = &model->info.sampling;
    json_t *defaults =
        json_pack("{sf sI sf sf sf}", "temperature", sampling->temperature, "top_k", (json_int_t)sampling->top_k,
                  "top_p", sampling->top_p, "min_p", sampling->min_p, "repeat_penalty", sampling->repeat_penalty);
    json_t *meta = json_pack("{sI sI sI sI sI sb sb ss sb so}", "n_ctx", (json_int_t)batcher_load(self).context,
                             "n_ctx_train", (json_int_t)model->info.context, "n_vocab",
                             (json_int_t)model->info.vocabulary, "n_embd", (json_int_t)model->info.width, "n_params",
                             (json_int_t)model->info.parameters, "completions", self->scheduler != NULL, "embeddings",
                             self->embedder != NULL, "device", gnl_device_name(model->device), "software",
                             gpu_capabilities(model->device)->pace == GPU_CPU, "sampling", defaults);
    return json_pack("{ss ss sI ss so}", "id", self->served.desc.model_name, "object", "model", "created",
                     (json_int_t)time(NULL), "owned_by", "gunnel", "meta", meta);
}

static void finish(batcher *self, job *item) {
    if (item->completion) {
        item->counts = completion_describe(item->completion);
        completion_free(item->completion);
        item->completion = NULL;
    }
    job_line_add(&self->finished, item);
}

void batcher_add(batcher *self, job *item) {
    if (!item->completion || completion_start(item->completion, self->served.completer, self->scheduler, &item->error))
        job_line_add(item->completion ? &self->writing : &self->embedding, item);
    else
        finish(self, item);
}

bool batcher_is_idle(const batcher *self) {
    return !self->writing.first && !self->embedding.first && gpu_in_flight(self->served.model->device) == 0;
}

static void pass_on_chunks(batcher *self, job *item) {
    size_t count = json_array_size(self->chunks);
    if (count == 0)
        return;
    if (completion_is_stream(item->completion)) {
        text_truncate(&self->events, 0);
        for (size_t i = 0; i < count; i++) {
            text_add(&self->events, "data: ");
            json_append(&self->events, json_array_get(self->chunks, i));
            text_add(&self->events, "\n\n");
        }
        frame_append(&self->frames, (frame){FRAME_EVENTS, 0, item->id, {self->events.data, self->events.length}});
        self->frames.failed |= self->events.failed;
    } else {
        item->reply = json_incref(json_array_get(self->chunks, 0));
    }
    json_array_clear(self->chunks);
}

// A rest only makes sense while a quick request can use the time.
static void pause_slow_replies(batcher *self, double now) {
    bool quick_ones_run = self->embedding.first != NULL;
    self->resting = 0;
    for (const job *item = self->writing.first; item; item = item->next) {
        bool resting = rest_choices_awake(&item->rest, now, COMPLETION_MAX_CHOICES) < COMPLETION_MAX_CHOICES;
        bool running = completion_is_running(item->completion);
        self->resting += resting && running;
        quick_ones_run |= !resting && running;
    }
    for (const job *item = self->writing.first; item; item = item->next) {
        size_t awake = rest_choices_awake(&item->rest, now, COMPLETION_MAX_CHOICES);
        completion_pause(item->completion, quick_ones_run ? awake : COMPLETION_MAX_CHOICES);
    }
}

static void poll_completions(batcher *self) {
    double now = platform_seconds();
    job_line line = self->writing;
    self->writing = (job_line){0};
    for (job *item; (item = job_line_take(&line));) {
        bool done = false;
        bool fine = !item->cancelled && completion_poll(item->completion, now, self->chunks, &done, &item->error);
        pass_on_chunks(self, item);
        double began = now;
        now = platform_seconds();
        rest_note_work(&item->rest, began, now, self->resting);
        if (fine && !done)
            job_line_add(&self->writing, item);
        else
            finish(self, item);
    }
    pause_slow_replies(self, now);
}

// A job with texts left goes to the back, so that a large one does not hold up small ones.
static void collect_embeddings(batcher *self) {
    gnl_embedder *embedder = self->embedder;
    if (!self->texts_in_step || !replay_is_submitted(&embedder->queue) ||
        !gpu_readback_data(embedder->model->device, embedder->readback))
        return;
    job *item = job_line_take(&self->embedding);
    float *vectors = item->vectors + item->embedded * embedder->model->info.width;
    bool fine = embedder_collect(embedder, self->texts_in_step, vectors, &item->error.cause);
    item->embedded += self->texts_in_step;
    self->texts_in_step = 0;
    if (fine && item->embedded < item->embeddings.count)
        job_line_add(&self->embedding, item);
    else
        finish(self, item);
}

bool batcher_collect(batcher *self, gnl_error *error) {
    if (!(self->scheduler ? scheduler_collect(self->scheduler, error) : gpu_poll(self->served.model->device, error)))
        return false;
    poll_completions(self);
    collect_embeddings(self);
    return true;
}

static bool queue_texts(batcher *self, job *item) {
    const gnl_tokens *rest = item->embeddings.texts + item->embedded;
    size_t left = item->embeddings.count - item->embedded, taken = 0;
    gnl_embedder_desc *desc = &self->embedder->desc;
    desc->truncate = item->embeddings.truncate;
    if (!embedder_prepare(self->embedder, rest, left, &item->error.cause) ||
        !embedder_queue(self->embedder, rest, left, &taken, &item->error.cause))
        return api_error_blame(&item->error, "input", NULL);
    for (size_t i = 0; i < taken; i++)
        item->embeddings.tokens -= rest[i].count - MIN(rest[i].count, desc->context); // usage leaves out what was cut
    self->texts_in_step = taken;
    return true;
}

// Embeddings go first, since a reply would fill any room. They leave it the time until their step is back.
bool batcher_feed(batcher *self, gnl_error *error) {
    while (!self->texts_in_step && self->embedding.first)
        if (self->embedding.first->cancelled || !queue_texts(self, self->embedding.first))
            finish(self, job_line_take(&self->embedding));
    if (self->texts_in_step && !replay_advance(&self->embedder->queue, self->served.model->device, error))
        return false;
    return !self->scheduler || scheduler_feed(self->scheduler, error);
}
