#define _DEFAULT_SOURCE
#include "server/batcher.h"

#include "platform/platform.h"

#include <time.h>

enum { KEEP_ALIVE_SECONDS = 4 }; // httpx gives up after 5, unless it is told otherwise

bool batcher_open(batcher *self, gnl_model *model, const worker_desc *desc, const char *chat_template,
                  gnl_error *error) {
    const gnl_engine_desc sizes = {.context = desc->context,
                                   .parallel = desc->parallel ? desc->parallel : GNL_PARALLEL_AUTO,
                                   .cache_tokens = desc->cache_tokens,
                                   .speculate = desc->speculate,
                                   .chat_template = chat_template,
                                   .pooling = desc->pooling};
    self->chunks = json_array();
    if (!self->chunks)
        return FAIL_MEMORY(error);
    self->served = (served_model){gnl_engine_create(model, &sizes, error), *desc};
    return self->served.engine && gnl_engine_warm_up(self->served.engine, error);
}

void batcher_close(batcher *self) {
    gnl_engine_free(self->served.engine);
    json_decref(self->chunks);
    text_free(&self->events);
    text_free(&self->frames);
}

json_t *batcher_describe_model(const batcher *self) {
    const gnl_model *model = self->served.engine->model;
    gnl_engine_info info = gnl_engine_describe(self->served.engine);
    const gnl_sampling *sampling = &model->info.sampling;
    json_t *defaults =
        json_pack("{sf sI sf sf sf}", "temperature", sampling->temperature, "top_k", (json_int_t)sampling->top_k,
                  "top_p", sampling->top_p, "min_p", sampling->min_p, "repeat_penalty", sampling->repeat_penalty);
    json_t *meta = json_pack(
        "{sI sI sI sI sI sb sb ss sb so}", "n_ctx", (json_int_t)(info.context ? info.context : info.embedding_context),
        "n_ctx_train", (json_int_t)model->info.context, "n_vocab", (json_int_t)model->info.vocabulary, "n_embd",
        (json_int_t)model->info.width, "n_params", (json_int_t)model->info.parameters, "completions", info.context > 0,
        "embeddings", info.embedding_context > 0, "device", gnl_device_name(model->device), "software",
        gpu_capabilities(model->device)->pace == GPU_CPU, "sampling", defaults);
    return json_pack("{ss ss sI ss so}", "id", self->served.desc.model_name, "object", "model", "created",
                     (json_int_t)time(NULL), "owned_by", "gunnel", "meta", meta);
}

static void finish(batcher *self, job *item) {
    protocol_release(item->request);
    job_line_add(&self->finished, item);
}

void batcher_add(batcher *self, job *item) {
    item->heard_from = platform_seconds();
    if (reply_submit(item->request->reply, &item->error))
        job_line_add(&self->running, item);
    else
        finish(self, item);
}

bool batcher_is_idle(const batcher *self) {
    return !self->running.first && gpu_in_flight(self->served.engine->model->device) == 0;
}

// A stream is silent while it waits for a place, and while its prompt is read.
static bool keep_alive(batcher *self, job *item, double now) {
    protocol_request *request = item->request;
    bool is_silent = request->stream && !item->done && !json_array_size(self->chunks);
    return !is_silent || now - item->heard_from < KEEP_ALIVE_SECONDS ||
           request->codec->keep_alive(request, self->chunks) || FAIL_MEMORY(&item->error.cause);
}

bool batcher_poll(batcher *self, gnl_error *error) {
    if (!gnl_engine_poll(self->served.engine, error))
        return false;
    double now = platform_seconds();
    job_line line = self->running;
    self->running = (job_line){0};
    for (job *item; (item = job_line_take(&line));) {
        bool fine = !item->cancelled && protocol_poll(item->request, self->chunks, &item->done, &item->error) &&
                    keep_alive(self, item, now);
        if (json_array_size(self->chunks)) {
            job_pass_chunks(item, self->chunks, &self->events, &self->frames);
            item->heard_from = now;
        }
        if (fine && !item->done)
            job_line_add(&self->running, item);
        else
            finish(self, item);
    }
    return true;
}
