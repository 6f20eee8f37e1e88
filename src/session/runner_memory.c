// Sizes a runner to its device, and allocates it.
#include "session/runner.h"

#include "base/plural.h"
#include "session/step_inputs.h"

#include <stdlib.h>

enum { DEFAULT_CONTEXT = 8192, LEAST_DEFAULT_CONTEXT = 256, MAX_CONTEXT = 1 << 24, LEAST_PAGED_ROWS = 16 };

enum { LARGEST_DEFAULT_BATCH = 2048 };

bool runner_create_range(const runner *r, gpu_range *range, uint64_t bytes, gnl_error *error) {
    bytes = ROUND_UP(bytes, 16);
    *range = (gpu_range){gpu_buffer_create(r->model->device, bytes, error), 0, bytes};
    return range->buffer != NULL;
}

// The most F32 rows of this width that fit a binding, with room for its alignment.
static uint32_t rows_that_fit(const gpu_caps *caps, uint32_t columns, uint64_t most_bytes) {
    uint64_t bytes = MIN(MIN(caps->max_binding_bytes, caps->max_buffer_bytes) - 1024, most_bytes);
    return (uint32_t)MAX(bytes / sizeof(float) / columns, 1);
}

static uint64_t likely_work_bytes(const nn_loader *model, uint32_t batch) {
    return 4 * sizeof(float) * (uint64_t)batch * model->widest;
}

// Tensor cores gain from larger chunks, which may take up to an eighth as much memory as the weights.
static uint32_t default_batch(const gnl_model *model, gpu_class kind) {
    static const uint32_t batches[] = {[GPU_DISCRETE] = RUNNER_MEDIUM_BATCH,
                                       [GPU_INTEGRATED] = 128,
                                       [GPU_VIRTUAL] = 128,
                                       [GPU_CPU] = RUNNER_SMALL_BATCH};
    uint32_t batch = batches[kind];
    while (kind == GPU_DISCRETE && gpu_uses_tensor_cores(&model->declared.caps) && batch < LARGEST_DEFAULT_BATCH &&
           likely_work_bytes(&model->declared, 2 * batch) <= model->info.weight_bytes / 8)
        batch *= 2;
    return batch;
}

gnl_session_info runner_estimate(const gnl_model *model, uint32_t context) {
    context = context ? context : MIN(model->info.context, DEFAULT_CONTEXT);
    // An embedder has no cache, and takes a whole text at once.
    bool embeds = model->shape.headless || model->info.pooling;
    uint32_t batch = embeds ? context : MIN(default_batch(model, GPU_DISCRETE), context);
    const nn_cache_desc cache = {.context = context, .state_slots = PLAIN_STATE_SLOTS};
    return (gnl_session_info){.context = context,
                              .cache_bytes = embeds ? 0 : nn_cache_bytes(&model->declared, cache),
                              .work_bytes = likely_work_bytes(&model->declared, batch)};
}

// A size of gunnel's choosing must leave room for the plans, which are built later.
static bool try_cache(runner *r, nn_cache_desc desc, bool leave_room, gnl_error *error) {
    gnl_device *device = r->model->device;
    const nn_loader *model = &r->model->declared;
    gpu_range room = {0};
    uint64_t work_bytes = MIN(likely_work_bytes(model, r->batch), model->caps.max_buffer_bytes / 16 * 16);
    bool made = (!leave_room || runner_create_range(r, &room, work_bytes, error)) &&
                nn_cache_create(&r->cache, device, model, desc, error);
    gpu_buffer_free(device, room.buffer);
    return made;
}

static uint32_t whole_pages(uint32_t tokens) {
    return ROUND_UP(tokens, ATTENTION_PAGE);
}

// Gives up first the pages beyond one context, and then half the context. False when neither is gunnel's choice.
static bool shrink(nn_cache_desc *cache, const scheduler_desc *asked) {
    if (asked->cache_tokens)
        return false;
    if (cache->paged_rows <= whole_pages(cache->context)) {
        if (asked->context || cache->context <= LEAST_DEFAULT_CONTEXT)
            return false;
        cache->context /= 2;
    }
    cache->paged_rows = cache->paged_rows ? whole_pages(cache->context) : 0;
    return true;
}

static bool check_sizes(const gnl_model *model, const scheduler_desc *asked, gnl_error *error) {
    uint32_t largest = MAX(asked->context, asked->cache_tokens);
    if (model->info.transcribes)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "this model only turns speech into text; give it a recording");
    if (model->shape.headless)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "this %s model has no output layer, so it cannot write text; use it for embeddings",
                    model->info.architecture);
    if (largest > MAX_CONTEXT)
        return FAIL(error, GNL_ERROR_LIMIT, "a %s of %u tokens is past the limit of %d; ask for less",
                    largest == asked->context ? "context" : "cache", largest, MAX_CONTEXT);
    if (model->shape.learned_positions && asked->context > model->info.context)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "the model has positions for only %u tokens; ask for no more context than that",
                    model->info.context);
    if (asked->cache_tokens && asked->cache_tokens < asked->context)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a cache of %u token%s cannot hold a context of %u; make it larger",
                    asked->cache_tokens, plural(asked->cache_tokens), asked->context);
    if (asked->parallel > GNL_MAX_PARALLEL)
        return FAIL(error, GNL_ERROR_LIMIT, "%u sequences at once are past the limit of %d; ask for fewer",
                    asked->parallel, GNL_MAX_PARALLEL);
    return asked->drafts <= GNL_MAX_DRAFT_TOKENS || (asked->drafts == GNL_SPECULATE_AUTO && asked->parallel) ||
           FAIL(error, GNL_ERROR_LIMIT, "%u draft tokens in a step are past the limit of %d; ask for fewer",
                asked->drafts, GNL_MAX_DRAFT_TOKENS);
}

static bool create_cache(runner *r, const scheduler_desc *asked, gnl_error *error) {
    const gnl_model *model = r->model;
    const gnl_logger *log = gpu_logger(model->device);
    uint32_t wanted = MIN(model->info.context, asked->cache_tokens ? asked->cache_tokens : DEFAULT_CONTEXT);
    wanted = asked->parallel ? wanted : MIN(wanted, DEFAULT_CONTEXT);
    wanted = asked->context ? asked->context : wanted;
    nn_cache_desc cache = {.context = wanted, .state_slots = PLAIN_STATE_SLOTS};
    if (asked->parallel) {
        cache.paged_rows = whole_pages(asked->cache_tokens ? asked->cache_tokens : 2 * whole_pages(wanted));
        cache.state_slots = r->slots + PAGED_SNAPSHOTS(r->slots);
    }
    gnl_error cause = {0};
    for (;;) {
        bool large_chunks = !asked->batch && r->batch > RUNNER_MEDIUM_BATCH; // worth less than context
        if (try_cache(r, cache, !asked->context || asked->parallel || large_chunks, &cause))
            break;
        if (cause.status != GNL_ERROR_MEMORY)
            return FAIL(error, cause.status, "%s", cause.message);
        if (large_chunks)
            r->batch = MAX(r->batch / 2, RUNNER_MEDIUM_BATCH);
        else if (!shrink(&cache, asked))
            return FAIL(error, GNL_ERROR_MEMORY,
                        "a context of %u tokens needs %.0f MiB of KV cache, which does not fit on %s; use a smaller "
                        "context or model%s",
                        MAX(cache.context, asked->cache_tokens), (double)nn_cache_bytes(&model->declared, cache) / MIB,
                        gnl_device_name(model->device), r->slots > 1 ? ", or fewer sequences at once" : "");
    }
    if (cache.context < wanted)
        log_write(log, GNL_LOG_WARNING, "the context is %u tokens, as %u did not fit on the GPU", cache.context,
                  wanted);
    if (cache.context > model->info.context)
        log_write(log, GNL_LOG_WARNING, "the model was trained for %u tokens, and answers get worse past that",
                  model->info.context);
    return true;
}

// As many sequences and rows as were asked for, or as the device's bindings hold.
static void choose_rows(runner *r, const scheduler_desc *asked) {
    const nn_loader *model = &r->model->declared;
    uint32_t most = MIN(sampler_most_rows(&model->caps, r->model->info.vocabulary), RUNNER_MAX_ROWS);
    most = MIN(most, rows_that_fit(&model->caps, model->widest, 1024 * MIB));
    r->slots = MAX(MIN(asked->parallel, most), 1);
    for (size_t i = 0; i < model->state_count; i++)
        while (r->slots > 1 &&
               r->slots + PAGED_SNAPSHOTS(r->slots) > rows_that_fit(&model->caps, model->states[i], 2048 * MIB))
            r->slots--;
    if (r->slots < asked->parallel)
        log_write(gpu_logger(r->model->device), GNL_LOG_WARNING,
                  "this device's bindings hold only %u sequence%s at once, and not %u", r->slots, plural(r->slots),
                  asked->parallel);
    // Short prompts and draft tokens take the spare rows, which a recurrent state does not allow.
    uint32_t rows = asked->parallel ? MAX(2 * power_of_two_above(r->slots), LEAST_PAGED_ROWS) : asked->drafts + 1;
    r->rows = model->state_count ? r->slots : MIN(rows, most);
}

// A span that attends both ways goes in one step, beside any riders.
static void choose_span_rows(runner *r) {
    const nn_loader *model = &r->model->declared;
    uint32_t riders = r->slots - 1, fitting = rows_that_fit(&model->caps, model->widest, 1024 * MIB);
    if (r->model->shape.span_attention != SPANS_CAUSAL)
        r->longest_span = MIN(MIN(fitting - riders, r->cache.spare), RUNNER_LONGEST_SPAN);
    r->span_batch = MAX(r->batch, r->longest_span ? r->longest_span + riders : 0);
}

bool runner_open_spans(runner *r, uint32_t outputs, gnl_error *error) {
    r->encoded_count = outputs;
    uint64_t bytes = (uint64_t)outputs * r->span_batch * r->model->shape.width * sizeof(float);
    return r->encoded.buffer || runner_create_range(r, &r->encoded, bytes, error);
}

bool runner_create(runner *r, gnl_model *model, const scheduler_desc *desc, gnl_error *error) {
    const gpu_caps *caps = &model->declared.caps;
    uint32_t vocabulary = model->info.vocabulary;
    *r = (runner){.model = model, .batch = desc->batch ? desc->batch : default_batch(model, caps->kind)};
    if (!check_sizes(model, desc, error))
        return false;
    r->batch = MIN(r->batch, rows_that_fit(caps, model->declared.widest, 1024 * MIB));
    choose_rows(r, desc);
    if (!create_cache(r, desc, error))
        return false;
    r->batch = MIN(r->batch, r->cache.spare);
    choose_span_rows(r);
    r->rows = desc->parallel ? r->rows : MIN(r->rows, r->cache.spare);
    r->logits_batch = MIN(r->batch, rows_that_fit(caps, vocabulary, 64 * MIB));
    r->slot_pages = desc->parallel ? CEIL_DIV(r->cache.desc.context, ATTENTION_PAGE) : 0;
    r->staging = calloc(step_input_words(r), sizeof *r->staging);
    sampler *s = &r->sampler;
    *s = sampler_lay_out(model->device, vocabulary, r->slots, r->rows);
    return (r->staging || FAIL_MEMORY(error)) &&
           runner_create_range(r, &r->inputs, step_input_words(r) * sizeof *r->staging, error) &&
           runner_create_range(r, &r->route, sizeof(state_route), error) &&
           runner_create_range(r, &s->state, s->state.bytes, error) &&
           runner_create_range(r, &s->settings, s->settings.bytes, error) &&
           runner_create_range(r, &s->results, s->results.bytes, error) &&
           runner_create_range(r, &r->logits, (uint64_t)r->rows * vocabulary * sizeof(float), error);
}

enum { RANGE_COUNT = 8 };

static gpu_range range_of(const runner *r, size_t index) {
    const gpu_range ranges[RANGE_COUNT] = {r->sampler.state, r->sampler.settings, r->sampler.results, r->route,
                                           r->inputs,        r->logits,           r->all_logits,      r->encoded};
    return ranges[index];
}

void runner_free(runner *r) {
    gnl_device *device = r->model->device;
    for (uint32_t i = 0; i < r->plan_count; i++)
        plan_free(r->plans[i].plan);
    for (size_t i = 0; i < RANGE_COUNT; i++)
        gpu_buffer_free(device, range_of(r, i).buffer);
    nn_cache_free(&r->cache, device);
    replay_free(&r->queue);
    free(r->staging);
}

uint64_t runner_work_bytes(const runner *r) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < RANGE_COUNT; i++)
        bytes += range_of(r, i).bytes;
    for (uint32_t i = 0; i < r->plan_count; i++)
        for (size_t b = 0; b < r->plans[i].plan->pool.count; b++)
            bytes += r->plans[i].plan->pool.items[b].bytes;
    return bytes;
}
