// The exports for logits: gnl_session_logits a step at a time, as a page cannot wait.
#include "base/numbers.h"
#include "core.h"
#include "engine/engine.h"
#include "session/scheduling.h"

// Queues the next step of an evaluation, whose first `done` tokens have run. Answers with its number of rows.
const char *EXPORT(core_queue_logits)(core *c, const int32_t *tokens, uint32_t count, uint32_t done) {
    if (!core_can_write(c) || !scheduler_check_tokens(c->writer->scheduler, tokens, count, 0, &c->error))
        return NULL;
    runner *r = scheduler_lend_runner(c->writer->scheduler);
    uint32_t rows = MIN(r->logits_batch, count - done);
    gpu_readback_free(c->device, c->logits);
    c->logits = gpu_readback_create(c->device, (uint64_t)rows * c->model->info.vocabulary * sizeof(float), &c->error);
    if (!c->logits || !runner_queue_all_logits(
                          r, &(step_entry){.tokens = tokens + done, .position = done, .count = rows, .length = count},
                          &r->queue.result, &c->error))
        return NULL;
    r->queue.readback = c->logits;
    return core_answer(c, json_integer(rows));
}

// Answers with the address of the step's logits, or 0 until they have arrived.
const char *EXPORT(core_poll_logits)(core *c) {
    if (!replay_advance(&c->writer->scheduler->runner.queue, c->device, &c->error))
        return NULL;
    return core_answer(c, json_integer((json_int_t)(uintptr_t)gpu_readback_data(c->device, c->logits)));
}

// Finished or not.
void EXPORT(core_end_logits)(core *c) {
    if (!c->logits)
        return;
    replay_reset(&c->writer->scheduler->runner.queue);
    gpu_readback_free(c->device, c->logits);
    c->logits = NULL;
}
