// Times each kernel of a step, with timestamp queries.
#include "base/numbers.h"
#include "native/wait.h"
#include "sampler/sampler.h"
#include "session/session.h"

#include <stdlib.h>

enum { ROUNDS = 5 };

// Keeps each dispatch's best time of a few rounds, as the first includes warming up.
static bool time_dispatches(gnl_device *device, const replay *queue, double *seconds, gnl_error *error) {
    gpu_readback *readback = gpu_readback_create(device, 2 * sizeof(uint64_t) * GPU_MAX_TIMED, error);
    size_t slice = gpu_capabilities(device)->kind == GPU_DISCRETE ? 64 : 8; // short of the watchdog
    bool fine = readback != NULL;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t first = 0; fine && first < queue->count; first += slice) {
            gpu_work work = {.dispatches = queue->dispatches + first,
                             .dispatch_count = MIN(slice, queue->count - first),
                             .readback = readback,
                             .timed = true};
            fine = gpu_submit(device, &work, error) && wait_until_idle(device, error);
            const uint64_t *times = fine ? gpu_readback_data(device, readback) : NULL;
            for (size_t i = 0; times && i < work.dispatch_count; i++) {
                double taken = (double)(times[2 * i + 1] - times[2 * i]) * 1e-9;
                seconds[first + i] = round == 0 ? taken : MIN(taken, seconds[first + i]);
            }
        }
    }
    gpu_readback_free(device, readback);
    return fine;
}

// Adds up the dispatches of each label. It marks those it has counted in `seconds`.
static void report(const replay *queue, double *seconds, gnl_profile_callback *callback, void *user) {
    for (size_t first = 0; first < queue->count; first++) {
        uint32_t count = 0;
        double total = 0;
        for (size_t i = first; i < queue->count; i++) {
            if (seconds[i] < 0 || strcmp(queue->notes[i].label, queue->notes[first].label) != 0)
                continue;
            count++;
            total += seconds[i];
            seconds[i] = -1;
        }
        if (count)
            callback(user, queue->notes[first].label, count, total);
    }
}

static bool queue_step(gnl_session *session, uint32_t tokens, uint32_t depth, gnl_error *error) {
    runner *r = session_lend_runner(session);
    sampler_settings settings;
    const step_part part = {.tokens = session->scheduler->history.tokens, .position = depth, .count = tokens};
    return sampler_settings_from(&r->model->info.sampling, &settings, error) &&
           sampler_write_settings(&r->sampler, 0, &settings, NULL, error) && runner_queue_chunk(r, &part, error) &&
           runner_add_sampler(r, 1, error);
}

bool gnl_session_profile(gnl_session *session, uint32_t tokens, uint32_t depth, gnl_profile_callback *callback,
                         void *user, gnl_error *error) {
    if (!session || !callback)
        return FAIL(error, GNL_ERROR_ARGUMENT, "profiling needs a session and a callback");
    runner *r = &session->scheduler->runner;
    gnl_device *device = r->model->device;
    tokens = MIN(tokens, r->batch);
    if (!gpu_capabilities(device)->timestamps)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "%s has no timestamp queries, which profiling needs",
                    gnl_device_name(device));
    if (tokens == 0 || (uint64_t)tokens + depth > r->cache.desc.context)
        return FAIL(error, GNL_ERROR_LIMIT, "cannot profile %u tokens after %u in a context of %u; raise the context",
                    tokens, depth, r->cache.desc.context);
    bool fine = queue_step(session, tokens, depth, error);
    double *seconds = fine ? calloc(r->queue.count, sizeof *seconds) : NULL;
    fine = fine && (seconds || FAIL_MEMORY(error)) && time_dispatches(device, &r->queue, seconds, error);
    if (fine)
        report(&r->queue, seconds, callback, user);
    free(seconds);
    replay_reset(&r->queue);
    return fine;
}
