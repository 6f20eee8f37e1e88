#include "bench_streams.h"

#include "native/wait.h"
#include "platform/platform.h"

static bool take_all(sequence *const *streams, uint32_t count, uint32_t *tokens, gnl_error *error) {
    sampled_token next;
    for (uint32_t i = 0; i < count; i++)
        for (bool ready = true; ready; *tokens += ready)
            if (!sequence_take(streams[i], &next, &ready, error))
                return false;
    return true;
}

bool time_streams(scheduler *s, const gnl_model *model, streams_test test, double *seconds, gnl_error *error) {
    sequence *streams[SCHEDULER_MAX_PARALLEL] = {0};
    sequence_desc desc = {.count = test.prompt, .max_tokens = test.reply, .sampling = model->info.sampling};
    double started = platform_seconds(), latest = started;
    bool fine = true;
    for (uint32_t i = 0; fine && i < test.streams; i++) {
        desc.tokens = test.tokens + i;
        desc.sampling.seed = platform_random();
        fine = (streams[i] = sequence_create(s, &desc, error)) != NULL;
    }
    for (uint32_t tokens = 0; fine && tokens < test.streams * test.reply;) {
        uint32_t before = tokens;
        fine =
            scheduler_collect(s, error) && take_all(streams, test.streams, &tokens, error) && scheduler_feed(s, error);
        if (tokens > before)
            latest = platform_seconds();
        else
            wait_a_moment(model->device, latest);
    }
    *seconds = latest - started;
    for (uint32_t i = 0; i < test.streams; i++)
        sequence_free(streams[i]);
    return fine;
}
