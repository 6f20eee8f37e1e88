// The blocking face of a session.
#include "base/numbers.h"
#include "engine/session.h"
#include "native/wait.h"
#include "platform/platform.h"

bool gnl_session_next(gnl_session *session, gnl_piece *piece, gnl_error *error) {
    if (!session || !piece)
        return FAIL(error, GNL_ERROR_ARGUMENT, "reading a reply needs a session and a place for the piece");
    double start = platform_seconds();
    for (bool ready = false; session_poll(session, piece, &ready, error);) {
        if (ready)
            return true;
        wait_a_moment(session->engine->model->device, start);
    }
    return false;
}

bool gnl_session_logits(gnl_session *session, const int32_t *tokens, size_t count, gnl_logits_callback *callback,
                        void *user, gnl_error *error) {
    if (!session || !callback)
        return FAIL(error, GNL_ERROR_ARGUMENT, "computing logits needs a session and a callback");
    if (!scheduler_check_tokens(session->engine->scheduler, tokens, count, 0, error))
        return false;
    runner *r = session_lend_runner(session);
    gnl_device *device = r->model->device;
    uint64_t row_bytes = r->model->info.vocabulary * sizeof(float);
    gpu_readback *readback = gpu_readback_create(device, MIN(r->logits_batch, count) * row_bytes, error);
    bool fine = readback != NULL;
    for (uint32_t first = 0, rows; fine && first < count; first += rows) {
        rows = MIN(r->logits_batch, (uint32_t)count - first);
        const step_entry entry = {
            .tokens = tokens + first, .position = first, .count = rows, .length = (uint32_t)count};
        fine = runner_queue_all_logits(r, &entry, &r->queue.result, error);
        r->queue.readback = readback;
        fine = fine && wait_for_replay(device, &r->queue, error);
        if (fine && !callback(user, first, rows, gpu_readback_data(device, readback)))
            fine = FAIL(error, GNL_ERROR_CANCELLED, "the evaluation was cancelled");
    }
    replay_reset(&r->queue);
    gpu_readback_free(device, readback);
    return fine;
}
