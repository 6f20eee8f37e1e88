#include "server/allotment.h"

#include "base/numbers.h"
#include "models/vision.h"
#include "platform/platform.h"
#include "session/runner.h"
#include "speech/transcriber.h"

// In tokens of cache.
enum {
    LEAST_CACHE = 8192,      // a worker tries that much even if it seems not to fit, and then less
    TOGETHER_CACHE = 16384,  // models that can all have that much share the memory, and none makes room for another
    AGENT_CACHE = 32768,     // otherwise a model gets that much even if it then has the device almost to itself
    LARGEST_CACHE = 1 << 24, // of a scheduler
};

// Each plan has its own temporaries, and the largest may take an eighth of the weights' size.
model_demand model_demand_of(const gnl_model *model) {
    const gnl_model_info *info = &model->info;
    gnl_session_info estimate = info->transcribes ? transcriber_estimate(model) : runner_estimate(model, 0);
    uint64_t chunk_bytes = estimate.work_bytes;
    if (!info->writes_text)
        return (model_demand){info->weight_bytes, chunk_bytes + estimate.cache_bytes, .length = 0};
    uint64_t logit_bytes = (uint64_t)RUNNER_MAX_ROWS * info->vocabulary * sizeof(float);
    uint64_t plan_bytes = 2 * MAX(chunk_bytes, MIN(4 * chunk_bytes, info->weight_bytes / 8));
    // A picture encoder loads with the first picture, and the cache must have left room for it and its temporaries.
    const vision_info *encoder = model_vision(model, NULL);
    return (model_demand){
        .weight_bytes = info->weight_bytes,
        .work_bytes =
            (info->pooling ? chunk_bytes : plan_bytes) + 2 * logit_bytes + (encoder ? 2 * encoder->weight_bytes : 0),
        .token_bytes = nn_cache_bytes(&model->declared, (nn_cache_desc){.paged_rows = 1}),
        .state_bytes = nn_cache_bytes(&model->declared, (nn_cache_desc){.state_slots = 1}),
        .length = MIN(info->context, info->pooling ? LEAST_CACHE : LARGEST_CACHE / 2),
        .embeds = info->pooling != GNL_POOLING_UNSTATED,
    };
}

// A CPU adapter states nearly all of the machine's memory, which idle models should not fill.
memory_pool memory_pool_of(uint64_t stated_bytes, gnl_device_type type) {
    uint64_t half = platform_memory_bytes() / 2;
    bool takes_half = !stated_bytes || (type == GNL_DEVICE_CPU && stated_bytes > half);
    return (memory_pool){takes_half ? half : stated_bytes, type, stated_bytes ? stated_bytes : UINT64_MAX};
}

typedef struct sizing {
    memory_pool pool;
    asked_sizes asked;
    bool alone;
} sizing;

// One context for several models is a limit for each, and stretches none past its length.
static uint32_t asked_context(const sizing *s, const model_demand *demand) {
    return s->alone ? s->asked.context : MIN(s->asked.context, demand->length);
}

// Twice the context keeps an earlier conversation beside a full one. Memory that is the system's own is needed for much
// else, and the whole cache becomes resident at the first step.
static uint32_t most_tokens(const sizing *s, const model_demand *demand) {
    uint64_t context = s->asked.context ? asked_context(s, demand) : demand->length;
    uint64_t tokens = (demand->embeds ? 1 : 2) * ROUND_UP(context, ATTENTION_PAGE);
    if (s->pool.type != GNL_DEVICE_DISCRETE && demand->token_bytes)
        tokens = MIN(tokens, s->pool.bytes / 4 / demand->token_bytes);
    return (uint32_t)MIN(tokens, LARGEST_CACHE);
}

// With as near to `level` tokens of cache as the model and the user allow.
static allotment share_at(const sizing *s, const model_demand *demand, uint32_t level) {
    uint64_t driver_bytes = MIN(s->pool.bytes / 16, 256 * MIB); // of each process
    allotment share = {.bytes = demand->weight_bytes + demand->work_bytes + driver_bytes};
    if (!demand->length)
        return share;
    uint32_t least = s->asked.context ? asked_context(s, demand) : MIN(demand->length, LEAST_CACHE);
    uint32_t tokens = MAX(MIN(level, most_tokens(s, demand)) / ATTENTION_PAGE * ATTENTION_PAGE, least);
    // A round context is easier to type into a client's settings.
    if (tokens > least && tokens < demand->length)
        tokens = MAX(tokens / 1024 * 1024, least);
    share.cache_tokens = s->asked.cache_tokens ? s->asked.cache_tokens : tokens;
    share.context = s->asked.context ? asked_context(s, demand) : MIN(demand->length, share.cache_tokens);
    uint32_t slots =
        s->asked.parallel ? s->asked.parallel : scheduler_suitable_parallel(s->pool.type == GNL_DEVICE_DISCRETE);
    share.bytes += share.cache_tokens * demand->token_bytes + (slots + PAGED_SNAPSHOTS(slots)) * demand->state_bytes;
    return share;
}

static uint64_t bytes_at(const sizing *s, const model_demand *demands, size_t count, uint32_t level) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += share_at(s, &demands[i], level).bytes;
    return bytes;
}

static uint32_t highest_level(const sizing *s, const model_demand *demands, size_t count, uint64_t bytes) {
    uint32_t level = 0;
    for (uint32_t step = LARGEST_CACHE; step >= ATTENTION_PAGE; step /= 2)
        level += bytes_at(s, demands, count, level + step) <= bytes ? step : 0;
    return level;
}

// Of models that take turns, any two of a moderate size fit together, and beside a larger one a small one still does.
static uint32_t level_in_turns(const sizing *s, const model_demand *demand) {
    uint32_t in_half = highest_level(s, demand, 1, s->pool.bytes / 2);
    uint32_t in_most = highest_level(s, demand, 1, s->pool.bytes / 8 * 7);
    return MAX(in_half, MIN(in_most, AGENT_CACHE));
}

void allot(memory_pool pool, asked_sizes asked, const model_demand *demands, size_t count, allotment *shares) {
    const sizing s = {pool, asked, count == 1};
    uint64_t usable = pool.bytes / 10 * 9; // the desktop and other programs may want some more
    bool together = s.alone || bytes_at(&s, demands, count, TOGETHER_CACHE) <= usable;
    uint32_t level = highest_level(&s, demands, count, usable);
    for (size_t i = 0; i < count; i++) {
        shares[i] = share_at(&s, &demands[i], together ? level : level_in_turns(&s, &demands[i]));
        shares[i].bytes = MIN(shares[i].bytes, pool.bytes);
    }
}
