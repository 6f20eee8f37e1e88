#define _DEFAULT_SOURCE
#include "server/batcher.h"

#include "base/numbers.h"
#include "platform/platform.h"
#include "server/allotment.h"

enum { KEEP_ALIVE_SECONDS = 4 }; // httpx gives up after 5, unless it is told otherwise

enum { LEAST_CACHE_TOKENS = 256 };

static uint32_t choose_cache_tokens(const gnl_model *model, const worker_desc *desc) {
    if (desc->shares_device)
        return desc->allotted_tokens;
    const gpu_caps *caps = gpu_capabilities(model->device);
    const model_demand demand = model_demand_of(model);
    allotment share;
    allot(memory_pool_of(caps->max_total_bytes, caps->pace),
          (asked_sizes){desc->context, desc->parallel, desc->cache_tokens}, &demand, 1, &share);
    return share.cache_tokens;
}

// The cache's size rests on estimates, and on memory that other programs may have taken since.
static gnl_engine *create_engine(gnl_model *model, const worker_desc *desc, const char *chat_template,
                                 gnl_error *error) {
    gnl_engine_desc sizes = {.context = desc->shares_device && desc->context >= model->info.context ? 0 : desc->context,
                             .parallel = desc->parallel ? desc->parallel : GNL_PARALLEL_AUTO,
                             .cache_tokens = choose_cache_tokens(model, desc),
                             .speculate = desc->speculate,
                             .chat_template = chat_template,
                             .pooling = desc->pooling};
    uint32_t least = sizes.context ? sizes.context : LEAST_CACHE_TOKENS;
    for (;; sizes.cache_tokens = MAX(sizes.cache_tokens / 2, least)) {
        gnl_engine *engine = gnl_engine_create(model, &sizes, error);
        if (engine || error->status != GNL_ERROR_MEMORY || desc->cache_tokens || sizes.cache_tokens <= least)
            return engine;
    }
}

bool batcher_open(batcher *self, gnl_model *model, const worker_desc *desc, const char *chat_template,
                  gnl_error *error) {
    self->chunks = json_array();
    if (!self->chunks)
        return FAIL_MEMORY(error);
    self->served = (served_model){create_engine(model, desc, chat_template, error), *desc};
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
    uint32_t context = info.context ? info.context : info.embedding_context;
    return json_pack("{so* sb sb ss sb sI}", "n_ctx", context ? json_integer(context) : NULL, "completions",
                     info.context > 0, "embeddings", info.embedding_context > 0 && !model->info.reranks, "device",
                     gnl_device_name(model->device), "software", gpu_capabilities(model->device)->pace == GPU_CPU,
                     "gpu_bytes", (json_int_t)gpu_allocated_bytes(model->device));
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
