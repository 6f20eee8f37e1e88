// The blocking face of an engine.
#include "engine/reply.h"
#include "native/wait.h"
#include "platform/platform.h"

#include <math.h>

bool gnl_engine_wait(gnl_engine *engine, double seconds, gnl_error *error) {
    if (!engine)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_engine_wait was given NULL; pass an engine");
    uint64_t news = engine->news;
    for (double start = platform_seconds(); gnl_engine_poll(engine, error);) {
        if (engine->news != news || !engine->first || platform_seconds() - start >= seconds)
            return true;
        wait_a_moment(engine->model->device, start);
    }
    return false;
}

void gnl_engine_yield(const gnl_engine *engine) {
    if (!engine->stepped)
        wait_a_moment(engine->model->device, engine->stepped_at);
}

bool gnl_reply_wait(gnl_reply *reply, gnl_event *event, gnl_error *error) {
    while (gnl_reply_next(reply, event, error)) {
        if (event->kind != GNL_EVENT_NONE)
            return true;
        // Its failure becomes the reply's own, after any events.
        (void)gnl_engine_wait(reply->engine, INFINITY, NULL);
    }
    return false;
}
