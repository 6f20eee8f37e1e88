#include "session/runner.h"

#include "base/numbers.h"
#include "sampler/sampler.h"

#include <stdlib.h>

enum { SMALL_BATCH = 64, DEFAULT_CONTEXT = 8192, LEAST_DEFAULT_CONTEXT = 256, MAX_CONTEXT = 1 << 24 };

static const uint32_t default_batch[] = {
    [GPU_DISCRETE] = 512, [GPU_INTEGRATED] = 128, [GPU_VIRTUAL] = 128, [GPU_CPU] = SMALL_BATCH};

static bool create_range(const runner *r, gpu_range *range, uint64_t bytes, gnl_error *error) {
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

gnl_session_info runner_estimate(const gnl_model *model, uint32_t context) {
    context = context ? context : MIN(model->info.context, DEFAULT_CONTEXT);
    // An embedder has no cache, and takes a whole text at once.
    bool embeds = model->shape.headless || model->info.pooling;
    uint32_t batch = embeds ? context : MIN(default_batch[GPU_DISCRETE], context);
    return (gnl_session_info){.context = context,
                              .cache_bytes = embeds ? 0 : nn_cache_bytes(&model->declared, context),
                              .work_bytes = likely_work_bytes(&model->declared, batch)};
}

// A context of gunnel's choosing must leave room for the plans, which are built later.
static bool try_cache(runner *r, uint32_t context, bool leave_room, gnl_error *error) {
    gnl_device *device = r->model->device;
    const nn_loader *model = &r->model->declared;
    gpu_range room = {0};
    uint64_t work_bytes = MIN(likely_work_bytes(model, r->batch), model->caps.max_buffer_bytes / 16 * 16);
    bool made = (!leave_room || create_range(r, &room, work_bytes, error)) &&
                nn_cache_create(&r->cache, device, model, context, error);
    gpu_buffer_free(device, room.buffer);
    return made;
}

static bool create_cache(runner *r, uint32_t asked, gnl_error *error) {
    const gnl_model *model = r->model;
    const gnl_logger *log = gpu_logger(model->device);
    if (asked > MAX_CONTEXT)
        return FAIL(error, GNL_ERROR_LIMIT, "a context of %u tokens is past the limit of %d; ask for less", asked,
                    MAX_CONTEXT);
    if (model->shape.learned_positions && asked > model->info.context)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "the model has positions for only %u tokens; ask for no more context than that",
                    model->info.context);
    uint32_t wanted = asked ? asked : MIN(model->info.context, DEFAULT_CONTEXT), context = wanted;
    gnl_error cause = {0};
    while (!try_cache(r, context, !asked, &cause)) {
        if (cause.status != GNL_ERROR_MEMORY)
            return FAIL(error, cause.status, "%s", cause.message);
        if (asked || context <= LEAST_DEFAULT_CONTEXT)
            return FAIL(error, GNL_ERROR_MEMORY,
                        "a context of %u tokens needs %.0f MiB of KV cache, which does not fit on %s; use a smaller "
                        "context or model",
                        context, (double)nn_cache_bytes(&model->declared, context) / MIB,
                        gnl_device_name(model->device));
        context /= 2;
    }
    if (context < wanted)
        log_write(log, GNL_LOG_WARNING, "the context is %u tokens, as %u did not fit on the GPU", context, wanted);
    if (context > model->info.context)
        log_write(log, GNL_LOG_WARNING, "the model was trained for %u tokens, and answers get worse past that",
                  model->info.context);
    return true;
}

// `inputs` holds the index of the last row, then a token and then a position for each row, each part aligned.
enum { INPUT_LAST_ROW = 0, INPUT_TOKENS = 4 };

static uint32_t input_positions(const runner *r) {
    return INPUT_TOKENS + ROUND_UP(r->batch, 4);
}

bool runner_create(runner *r, gnl_model *model, const gnl_session_desc *desc, gnl_error *error) {
    const gpu_caps *caps = &model->declared.caps;
    *r = (runner){.model = model, .batch = desc->batch ? desc->batch : default_batch[caps->kind]};
    if (model->shape.headless)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "this %s model has no output layer, so it cannot write text; use it for embeddings",
                    model->info.architecture);
    r->batch = MIN(r->batch, rows_that_fit(caps, model->declared.widest, 1024 * MIB));
    if (!create_cache(r, desc->context, error))
        return false;
    r->batch = MIN(r->batch, r->cache.spare);
    r->logits_batch = MIN(r->batch, rows_that_fit(caps, model->info.vocabulary, 64 * MIB));
    size_t input_words = input_positions(r) + ROUND_UP((size_t)r->batch, 4);
    r->staging = calloc(input_words, sizeof *r->staging);
    return (r->staging || FAIL_MEMORY(error)) && create_range(r, &r->inputs, input_words * sizeof *r->staging, error) &&
           create_range(r, &r->state, sizeof(sampler_state), error) &&
           create_range(r, &r->route, sizeof(state_route), error) &&
           create_range(r, &r->settings, sizeof(sampler_settings), error) &&
           create_range(r, &r->logits, model->info.vocabulary * sizeof(float), error);
}

void runner_free(runner *r) {
    gnl_device *device = r->model->device;
    for (int i = 0; i < PLAN_COUNT; i++)
        plan_free(r->plans[i]);
    const gpu_range ranges[] = {r->state, r->route, r->settings, r->inputs, r->logits, r->all_logits};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        gpu_buffer_free(device, ranges[i].buffer);
    nn_cache_free(&r->cache, device);
    replay_free(&r->queue);
    free(r->staging);
}

uint64_t runner_work_bytes(const runner *r) {
    uint64_t bytes =
        r->state.bytes + r->route.bytes + r->settings.bytes + r->inputs.bytes + r->logits.bytes + r->all_logits.bytes;
    for (int i = 0; i < PLAN_COUNT; i++)
        for (size_t b = 0; r->plans[i] && b < r->plans[i]->pool.count; b++)
            bytes += r->plans[i]->pool.items[b].bytes;
    return bytes;
}

static gnl_tensor *batched(gnl_tensor *tensor) {
    if (tensor)
        tensor->batched = true;
    return tensor;
}

static void build_decode(const runner *r, nn_builder *b) {
    gnl_tensor *state = graph_external(b->graph, TENSOR_U32, SHAPE(1, 2), r->state);
    b->tokens = gnl_slice(state, 1, offsetof(sampler_state, token) / 4, 1);
    b->positions = gnl_slice(state, 1, offsetof(sampler_state, position) / 4, 1);
}

static void build_batch(const runner *r, nn_builder *b, uint32_t rows, bool all_logits) {
    gnl_tensor *inputs = graph_external(b->graph, TENSOR_U32, SHAPE(1, (uint32_t)r->inputs.bytes / 4), r->inputs);
    b->tokens = batched(gnl_slice(inputs, 1, INPUT_TOKENS, rows));
    b->positions = batched(gnl_slice(inputs, 1, input_positions(r), rows));
    b->wanted_rows = all_logits ? NULL : gnl_slice(inputs, 1, INPUT_LAST_ROW, 1);
}

static void build_graph(const runner *r, step_plan kind, gnl_graph *graph) {
    const gnl_model *model = r->model;
    bool all = kind == PLAN_ALL_LOGITS;
    gnl_tensor *logits = graph_external(graph, TENSOR_F32, SHAPE(model->info.vocabulary, all ? r->logits_batch : 1),
                                        all ? r->all_logits : r->logits);
    nn_builder b = {.graph = graph, .cache = &r->cache, .route = r->route, .depth = r->cache.context};
    switch (kind) {
    case PLAN_SAMPLE:
        if (model->suppressed)
            logits = gnl_add(logits, nn_vector(&b, model->suppressed));
        sampler_build(logits, r->settings, r->state);
        return;
    case PLAN_DECODE_SHORT:
        b.depth = MIN(b.depth, ATTENTION_SHORT_CACHE);
        build_decode(r, &b);
        break;
    case PLAN_DECODE_LONG:
        build_decode(r, &b);
        break;
    case PLAN_SMALL_BATCH:
        build_batch(r, &b, MIN(r->batch, SMALL_BATCH), false);
        break;
    default:
        build_batch(r, &b, all ? r->logits_batch : r->batch, all);
    }
    gnl_copy(logits, model->architecture->forward(&b, model->weights));
}

static bool build_plan(runner *r, step_plan kind, gnl_error *error) {
    if (!r->plans[kind]) {
        gnl_graph graph = {.caps = r->model->declared.caps};
        build_graph(r, kind, &graph);
        r->plans[kind] = plan_create(r->model->device, &graph, error);
        graph_free(&graph);
    }
    return r->plans[kind] != NULL;
}

static bool add_plan(runner *r, step_plan kind, uint32_t rows, gnl_error *error) {
    return build_plan(r, kind, error) && replay_add(&r->queue, r->plans[kind], rows, error);
}

bool runner_build_plans(runner *r, gnl_error *error) {
    for (step_plan kind = 0; kind < PLAN_COUNT; kind++) {
        bool unused = kind == PLAN_ALL_LOGITS || (kind == PLAN_SMALL_BATCH && r->batch == 1) ||
                      (kind == PLAN_LARGE_BATCH && r->batch <= SMALL_BATCH) ||
                      (kind == PLAN_DECODE_LONG && r->cache.context <= ATTENTION_SHORT_CACHE);
        if (!unused && !build_plan(r, kind, error))
            return false;
    }
    return true;
}

static bool begin_step(runner *r, uint32_t position, uint32_t count, gnl_error *error) {
    replay_reset(&r->queue);
    nn_cache_will_write(&r->cache, position, count);
    r->snapshots.positions[0] = 0; // until the whole step has been submitted
    if (memcmp(&r->route_sent, &r->snapshots.route, sizeof r->route_sent) == 0)
        return true;
    r->route_sent = r->snapshots.route;
    return gpu_write(r->model->device, r->route, &r->route_sent, error);
}

bool runner_queue_sampled(runner *r, uint32_t position, gnl_error *error) {
    return begin_step(r, position, 1, error) &&
           add_plan(r, position < ATTENTION_SHORT_CACHE ? PLAN_DECODE_SHORT : PLAN_DECODE_LONG, 1, error);
}

// Rows past `count` get a position that writes no cache row and sees none.
static bool queue_batch(runner *r, step_plan kind, const int32_t *tokens, uint32_t position, uint32_t count,
                        gnl_error *error) {
    r->staging[INPUT_LAST_ROW] = count - 1;
    for (uint32_t row = 0; row < r->batch; row++) {
        r->staging[INPUT_TOKENS + row] = row < count ? (uint32_t)tokens[row] : 0;
        r->staging[input_positions(r) + row] = row < count ? position + row : UINT32_MAX;
    }
    return begin_step(r, position, count, error) && add_plan(r, kind, count, error) &&
           gpu_write(r->model->device, r->inputs, r->staging, error);
}

bool runner_queue_tokens(runner *r, const int32_t *tokens, uint32_t position, uint32_t count, gnl_error *error) {
    if (count > 1)
        return queue_batch(r, count <= SMALL_BATCH ? PLAN_SMALL_BATCH : PLAN_LARGE_BATCH, tokens, position, count,
                           error);
    const sampler_state state = {.token = (uint32_t)tokens[0], .position = position};
    gpu_range start = {r->state.buffer, 0, offsetof(sampler_state, finite)};
    return runner_queue_sampled(r, position, error) && gpu_write(r->model->device, start, &state, error);
}

bool runner_queue_all_logits(runner *r, const int32_t *tokens, uint32_t position, uint32_t count, gpu_range *logits,
                             gnl_error *error) {
    uint64_t row_bytes = r->model->info.vocabulary * sizeof(float);
    if (count > 1 && !r->all_logits.buffer && !create_range(r, &r->all_logits, r->logits_batch * row_bytes, error))
        return false;
    *logits = (gpu_range){count > 1 ? r->all_logits.buffer : r->logits.buffer, 0, count * row_bytes};
    return count > 1 ? queue_batch(r, PLAN_ALL_LOGITS, tokens, position, count, error)
                     : runner_queue_tokens(r, tokens, position, count, error);
}

bool runner_add_sampler(runner *r, gnl_error *error) {
    return add_plan(r, PLAN_SAMPLE, 1, error);
}
