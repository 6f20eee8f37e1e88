// Hands sequences their tokens. admission.c decides which of them hold the cache, and steps.c what runs next.
#include "base/numbers.h"
#include "session/encoding.h"

#include <stdlib.h>

static bool allocate(scheduler *s, gnl_error *error) {
    const runner *r = &s->runner;
    for (size_t i = 0; i < SCHEDULER_MAX_AHEAD; i++)
        if (!(s->steps[i].results = gpu_readback_create(r->model->device, r->sampler.results.bytes, error)))
            return false;
    return prefix_cache_create(&s->prefixes, &r->cache, r->slots, r->cache.recurrent ? PAGED_SNAPSHOTS(r->slots) : 0,
                               error);
}

scheduler *scheduler_create(gnl_model *model, const scheduler_desc *desc, gnl_error *error) {
    if (!model_check_device(model, error))
        return NULL;
    scheduler *s = calloc(1, sizeof *s);
    if (!s) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    if (!runner_create(&s->runner, model, desc, error) || !allocate(s, error)) {
        scheduler_free(s);
        return NULL;
    }
    drafts_configure(s, desc->drafts);
    return s;
}

void scheduler_free(scheduler *s) {
    if (!s)
        return;
    for (size_t i = 0; i < SCHEDULER_MAX_AHEAD; i++)
        gpu_readback_free(s->runner.model->device, s->steps[i].results);
    encoding_free(s);
    runner_free(&s->runner);
    prefix_cache_free(&s->prefixes);
    free(s);
}

scheduler_info scheduler_describe(const scheduler *s) {
    const nn_cache *cache = &s->runner.cache;
    scheduler_info info = {.context = cache->desc.context,
                           .parallel = s->runner.slots,
                           .cache_tokens = MAX(cache->desc.paged_rows, cache->desc.context),
                           .used_tokens = prefix_cache_used_tokens(&s->prefixes),
                           .running = s->running,
                           .cache_bytes = cache->buffers.bytes,
                           .work_bytes = runner_work_bytes(&s->runner),
                           .preemptions = s->preemptions,
                           .drafted = s->drafted,
                           .accepted = s->accepted,
                           .encoded_views = s->encoded_views};
    for (const sequence *q = s->oldest; q; q = q->newer)
        info.waiting += q->phase == SEQUENCE_WAITING;
    return info;
}

bool scheduler_build_plans(scheduler *s, uint32_t longest, gnl_error *error) {
    return runner_build_plans(&s->runner, longest, error);
}

void scheduler_truncate(scheduler *s, uint32_t length) {
    // Otherwise the tokens that are kept may need the step that is queued.
    if (prefix_cache_truncate(&s->prefixes, length) == 0) {
        replay_reset(&s->runner.queue);
        s->unsampled = false;
    }
}

runner *scheduler_lend_runner(scheduler *s) {
    scheduler_truncate(s, 0);
    return &s->runner;
}

// ---- Results ----

void scheduler_release_if_done(sequence *q) {
    if (q->not_finite || q->known == q->end)
        scheduler_release(q, SEQUENCE_OVER);
    else if (q->known == q->run_end)
        scheduler_release(q, SEQUENCE_WAITING);
}

static void accept_tokens(sequence *q, const uint32_t *results, uint32_t count) {
    if (count > 1) {
        drafts_receive(q, results, count);
        return;
    }
    q->not_finite = results[0] == SAMPLER_NOT_FINITE;
    if (!q->not_finite)
        q->tokens[q->known++] = (int32_t)results[0];
    scheduler_release_if_done(q);
}

bool scheduler_collect(scheduler *s, gnl_error *error) {
    gnl_device *device = s->runner.model->device;
    if (!gpu_poll(device, error))
        return false;
    encoding_collect(s);
    uint64_t before = s->collected;
    for (; s->collected < s->sent; s->collected++) {
        const sampled_step *step = &s->steps[s->collected % SCHEDULER_MAX_AHEAD];
        const uint32_t *results = gpu_readback_data(device, step->results);
        if (!results)
            break;
        for (const struct sampled_entry *entry = step->entries; entry < step->entries + step->count; entry++)
            if (entry->owner)
                accept_tokens(entry->owner, results + entry->row, entry->count);
    }
    if (s->collected > before)
        drafts_note_time(s);
    return true;
}
