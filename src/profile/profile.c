#include "profile/profile.h"

#include "base/numbers.h"
#include "base/plural.h"
#include "engine/session.h"
#include "native/wait.h"
#include "platform/platform.h"
#include "profile/timing.h"

#include <stdlib.h>

enum { ROUNDS = 4 };

// Tokens differ, so that they reach different experts. Each sequence has pages of its own.
typedef struct made_up_step {
    step_entry entries[RUNNER_MAX_ROWS];
    uint32_t count;
    int32_t *tokens;
    uint32_t *pages;
} made_up_step;

static bool make_up_step(const runner *r, made_up_step *step, uint32_t tokens, uint32_t depth, gnl_error *error) {
    uint32_t pages = CEIL_DIV(depth + tokens, ATTENTION_PAGE), pool = MAX(r->cache.desc.paged_rows / ATTENTION_PAGE, 1);
    step->tokens = calloc((size_t)step->count * tokens, sizeof *step->tokens);
    step->pages = calloc((size_t)step->count * pages, sizeof *step->pages);
    sampler_settings settings;
    if (!step->tokens || !step->pages)
        return FAIL_MEMORY(error);
    for (uint32_t i = 0; i < step->count * tokens; i++)
        step->tokens[i] = (int32_t)(i % r->model->info.vocabulary);
    for (uint32_t i = 0; i < step->count * pages; i++)
        step->pages[i] = i % pool;
    bool made = sampler_settings_from(&r->model->info.sampling, &settings, error);
    for (uint32_t slot = 0; made && slot < step->count; slot++) {
        step->entries[slot] = (step_entry){step->tokens + (size_t)slot * tokens, depth, tokens, slot,
                                           .pages = step->pages + (size_t)slot * pages};
        made = sampler_write_settings(&r->sampler, slot, &settings, NULL, error);
    }
    return made;
}

static bool queue_step(runner *r, const made_up_step *step, gnl_error *error) {
    return (step->count > 1 ? runner_queue_rows(r, step->entries, step->count, error)
                            : runner_queue_chunk(r, step->entries, error)) &&
           runner_add_sampler(r, step->count, error);
}

// The host's time leaves out its waits for the device.
static bool time_whole(runner *r, const made_up_step *step, step_profile *profile, gnl_error *error) {
    gnl_device *device = r->model->device;
    profile->host_seconds = profile->seconds = 1e30;
    for (int round = 0; round < ROUNDS; round++) {
        double start = platform_seconds(), host = 0, first_submit = 0;
        if (!queue_step(r, step, error))
            return false;
        while (!replay_is_submitted(&r->queue)) {
            if (!replay_advance(&r->queue, device, error))
                return false;
            host += platform_seconds() - start;
            first_submit = first_submit > 0 ? first_submit : platform_seconds();
            if (!wait_for_room(device, error))
                return false;
            start = platform_seconds();
        }
        if (!wait_until_idle(device, error))
            return false;
        profile->host_seconds = MIN(profile->host_seconds, host);
        double seconds = platform_seconds() - first_submit;
        profile->seconds = MIN(profile->seconds, seconds);
    }
    return true;
}

static void add_dispatch(step_profile *profile, const profile_entry *dispatch) {
    profile->dispatches[profile->dispatch_count++] = *dispatch;
    profile_entry *sum = profile->kernels;
    while (sum < profile->kernels + profile->kernel_count && strcmp(sum->kernel, dispatch->kernel) != 0)
        sum++;
    profile->kernel_count += sum == profile->kernels + profile->kernel_count;
    *sum = (profile_entry){dispatch->kernel,
                           sum->dispatches + 1,
                           sum->seconds + dispatch->seconds,
                           {sum->work.bytes + dispatch->work.bytes, sum->work.operations + dispatch->work.operations},
                           dispatch->unit};
}

static bool time_each(const runner *r, work_load load, step_profile *profile, gnl_error *error) {
    const replay *queue = &r->queue;
    double *seconds = calloc(queue->count, sizeof *seconds);
    profile->dispatches = calloc(queue->count, sizeof *profile->dispatches);
    profile->kernels = calloc(queue->count, sizeof *profile->kernels);
    profile->dispatch_count = profile->kernel_count = 0;
    bool timed = ((seconds && profile->dispatches && profile->kernels) || FAIL_MEMORY(error)) &&
                 time_dispatches(r->model->device, queue, seconds, error);
    for (size_t i = 0; timed && i < queue->count; i++) {
        const plan_step *step = queue->notes[i].step;
        load.share = queue->notes[i].share;
        add_dispatch(profile,
                     &(profile_entry){step->label, 1, seconds[i], work_for(&step->work, load), step->work.unit});
    }
    free(seconds);
    return timed;
}

bool profile_step(runner *r, uint32_t sequences, uint32_t tokens, uint32_t depth, step_profile *profile,
                  gnl_error *error) {
    *profile = (step_profile){0};
    made_up_step step = {.count = MIN(sequences, r->slots)};
    tokens = MIN(tokens, r->batch);
    if (tokens == 0 || (uint64_t)tokens + depth > r->cache.desc.context)
        return FAIL(error, GNL_ERROR_LIMIT, "cannot profile %u token%s after %u in a context of %u; raise the context",
                    tokens, plural(tokens), depth, r->cache.desc.context);
    bool fine = model_check_loaded(r->model, error) && make_up_step(r, &step, tokens, depth, error) &&
                time_whole(r, &step, profile, error) &&
                time_each(r, (work_load){.sequences = step.count, .tokens = tokens, .depth = depth}, profile, error);
    replay_reset(&r->queue);
    free(step.tokens);
    free(step.pages);
    return fine;
}

void step_profile_free(step_profile *profile) {
    free(profile->dispatches);
    free(profile->kernels);
}

limit_share profile_share(const profile_entry *entry, const ceilings *limits) {
    double seconds = MAX(entry->seconds, 1e-9), memory = entry->work.bytes / limits->bytes / seconds;
    double most = entry->unit == UNIT_PACKED_BYTES ? limits->packed_operations : limits->float_operations;
    // No probe measures the limit of tensor cores.
    double arithmetic = entry->unit == UNIT_TENSOR_CORES ? 0 : entry->work.operations / most / seconds;
    return (limit_share){MAX(memory, arithmetic), arithmetic > memory};
}

bool gnl_session_profile(gnl_session *session, uint32_t tokens, uint32_t depth, gnl_profile_callback *callback,
                         void *user, gnl_error *error) {
    if (!session || !callback)
        return FAIL(error, GNL_ERROR_ARGUMENT, "profiling needs a session and a callback");
    step_profile profile;
    bool fine = profile_step(session_lend_runner(session), 1, tokens, depth, &profile, error);
    for (size_t i = 0; fine && i < profile.kernel_count; i++)
        callback(user, profile.kernels[i].kernel, profile.kernels[i].dispatches, profile.kernels[i].seconds);
    step_profile_free(&profile);
    return fine;
}
