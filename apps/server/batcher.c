#define _DEFAULT_SOURCE
#include "server/batcher.h"

#include "base/numbers.h"
#include "platform/platform.h"
#include "server/allotment.h"

enum { KEEP_ALIVE_SECONDS = 4 }; // httpx gives up after 5, unless it is told otherwise

enum { LEAST_CACHE_TOKENS = 256 };

static uint32_t choose_cache_tokens(const served_model *served) {
    const worker_desc *desc = &served->desc;
    if (desc->shares_device)
        return desc->allotted_tokens;
    const gnl_adapter *adapter = gnl_device_describe(served->device);
    const model_demand demand = model_demand_of(served->model);
    allotment share;
    allot(memory_pool_of(adapter->features.memory_bytes, adapter->id.type),
          (asked_sizes){desc->context, desc->parallel, desc->cache_tokens}, &demand, 1, &share);
    return share.cache_tokens;
}

// The cache's size rests on estimates, and on memory that other programs may have taken since.
static gnl_engine *create_engine(const served_model *served, const char *chat_template, gnl_error *error) {
    const worker_desc *desc = &served->desc;
    bool past_length = desc->context >= gnl_model_describe(served->model)->context;
    gnl_engine_desc sizes = {.context = desc->shares_device && past_length ? 0 : desc->context,
                             .parallel = desc->parallel ? desc->parallel : GNL_PARALLEL_AUTO,
                             .cache_tokens = choose_cache_tokens(served),
                             .speculate = desc->speculate,
                             .chat_template = chat_template,
                             .pooling = desc->pooling};
    uint32_t least = sizes.context ? sizes.context : LEAST_CACHE_TOKENS;
    for (;; sizes.cache_tokens = MAX(sizes.cache_tokens / 2, least)) {
        gnl_engine *engine = gnl_engine_create(served->model, &sizes, error);
        if (engine || error->status != GNL_ERROR_MEMORY || desc->cache_tokens || sizes.cache_tokens <= least)
            return engine;
    }
}

bool batcher_open(batcher *self, const char *chat_template, gnl_error *error) {
    served_model *served = &self->served;
    self->chunks = json_array();
    if (!self->chunks)
        return FAIL_MEMORY(error);
    served->engine = create_engine(served, chat_template, error);
    if (!served->engine)
        return false;
    served->sizes = gnl_engine_describe(served->engine);
    return gnl_engine_warm_up(served->engine, error);
}

void batcher_close(batcher *self) {
    gnl_engine_free(self->served.engine);
    json_decref(self->chunks);
    text_free(&self->events);
    text_free(&self->frames);
}

json_t *batcher_describe_model(const batcher *self) {
    const gnl_device *device = self->served.device;
    const gnl_engine_info *sizes = &self->served.sizes;
    uint32_t context = sizes->context ? sizes->context : sizes->embedding_context;
    bool embeds = sizes->embedding_context > 0 && !gnl_model_describe(self->served.model)->reranks;
    return json_pack("{so* sb sb ss sb sI}", "n_ctx", context ? json_integer(context) : NULL, "completions",
                     sizes->context > 0, "embeddings", embeds, "device", gnl_device_name(device), "software",
                     gnl_device_describe(device)->id.type == GNL_DEVICE_CPU, "gpu_bytes",
                     (json_int_t)gnl_device_used_bytes(device));
}

static void finish(batcher *self, job *item) {
    protocol_release(item->request);
    job_line_add(&self->finished, item);
}

void batcher_add(batcher *self, job *item) {
    item->heard_from = platform_seconds();
    if (protocol_submit(item->request, &item->error))
        job_line_add(&self->running, item);
    else
        finish(self, item);
}

bool batcher_is_idle(const batcher *self) {
    return !self->running.first && !gnl_engine_describe(self->served.engine).busy;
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
