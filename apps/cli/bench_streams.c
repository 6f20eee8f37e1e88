#include "bench_streams.h"

#include "platform/platform.h"

#include <math.h>

// Frees each reply that is done.
static bool take_events(gnl_reply **replies, uint32_t count, uint32_t *unfinished, gnl_error *error) {
    for (gnl_reply **reply = replies; reply < replies + count; reply++) {
        for (gnl_event event = {.kind = GNL_EVENT_TOKEN}; *reply && event.kind != GNL_EVENT_NONE;) {
            if (!gnl_reply_next(*reply, &event, error))
                return false;
            if (event.kind == GNL_EVENT_DONE) {
                gnl_reply_free(*reply);
                *reply = NULL;
                --*unfinished;
            }
        }
    }
    return true;
}

bool time_streams(gnl_engine *engine, streams_test test, double *seconds, gnl_error *error) {
    gnl_reply *replies[GNL_MAX_PARALLEL] = {0};
    double started = platform_seconds();
    bool fine = true;
    for (uint32_t i = 0; fine && i < test.streams; i++) {
        const gnl_tokens prompt = {(int32_t *)test.tokens + i, test.prompt};
        const gnl_reply_desc desc = {
            .prompts = &prompt, .prompt_count = 1, .max_tokens = test.reply, .ignore_end = true};
        fine = (replies[i] = gnl_reply_start(engine, &desc, error)) != NULL;
    }
    for (uint32_t unfinished = test.streams; fine && unfinished;)
        fine = gnl_engine_wait(engine, INFINITY, error) && take_events(replies, test.streams, &unfinished, error);
    *seconds = platform_seconds() - started;
    for (uint32_t i = 0; i < test.streams; i++)
        gnl_reply_free(replies[i]);
    return fine;
}
