#include "speech/transcriber.h"

#include "base/numbers.h"

#include <math.h>

// A submit costs the host about as long as a fast GPU needs for this many dispatches.
enum { DISPATCHES_PER_BATCH = 128 };

static bool refuse_numbers(gnl_error *error) {
    return FAIL(error, GNL_ERROR_FORMAT,
                "the model's logits are not finite, so its weights are likely corrupt; download it again, and test "
                "the GPU with `gunnel devices --check`");
}

bool transcriber_encode(gnl_transcriber *t, gnl_error *error) {
    replay_reset(&t->queue);
    return gpu_write(t->model->device, t->inputs, t->padded_frames, error) &&
           replay_add(&t->queue, t->encoder, UINT32_MAX, error);
}

// Drops the steps of the last pass that were not submitted. The encoder has no readback, and stays.
static void drop_steps(gnl_transcriber *t) {
    if (t->queue.readback)
        replay_reset(&t->queue);
    t->first_of_pass = t->submitted;
}

bool transcriber_begin_pass(gnl_transcriber *t, const pass_desc *pass, gnl_error *error) {
    uint32_t first = t->tokens.first_timestamp, count = t->model->info.vocabulary - first;
    drop_steps(t);
    t->pass = *pass;
    t->steps_queued = 0;
    *t->host_state = (pick_state){.token = pass->prompt[0],
                                  .prompt_length = pass->prompt_length,
                                  .timestamps = pass->timestamps,
                                  .earliest = first,
                                  .after_latest = first + MIN(t->weights->latest_first_timestamp, count - 1) + 1,
                                  .temperature = pass->temperature,
                                  .seed = pass->seed};
    memcpy(t->host_state->tokens, pass->prompt, pass->prompt_length * sizeof *pass->prompt);
    return gpu_write(t->model->device, t->state, t->host_state, error);
}

void transcriber_release(gnl_transcriber *t) {
    replay_reset(&t->queue);
    t->user = NULL;
}

// ---- Results ----

static bool read_logits(gnl_transcriber *t, const float *logits, gnl_error *error) {
    uint32_t vocabulary = t->model->info.vocabulary;
    float top = logits[0];
    for (uint32_t i = 0; i < vocabulary; i++)
        top = MAX(top, logits[i]);
    double sum = 0;
    for (uint32_t i = 0; i < vocabulary; i++)
        sum += logits[i] - top < -20 ? 0 : expf(logits[i] - top);
    t->result.no_speech_probability = expf(logits[t->tokens.no_speech] - top) / sum;
    t->result.language = t->tokens.start + 1;
    for (uint32_t token = t->result.language; token < t->tokens.translate; token++)
        t->result.language = logits[token] > logits[t->result.language] ? token : t->result.language;
    return isfinite(sum) || refuse_numbers(error);
}

static bool read_state(gnl_transcriber *t, const void *bytes, bool *done, gnl_error *error) {
    const pick_state *state = memcpy(t->host_state, bytes, (size_t)t->state.bytes);
    pass_result *result = &t->result;
    uint32_t end = t->pass.prompt_length, known = MIN(state->position, t->pass.steps) + 1;
    while (end < known && state->tokens[end] != t->tokens.end)
        end++;
    result->tokens = state->tokens + t->pass.prompt_length;
    result->count = end - t->pass.prompt_length;
    result->ended = end < known;
    result->average_logprob = (double)state->logprob / MAX(result->count + result->ended, 1);
    *done = result->ended || known > t->pass.steps;
    return isfinite(state->logprob) || refuse_numbers(error);
}

static bool collect(gnl_transcriber *t, bool *done, gnl_error *error) {
    for (bool fine = true; !*done && t->collected < t->submitted; t->collected++) {
        gpu_readback *readback = t->batches[t->collected % TRANSCRIBER_READBACKS];
        const void *bytes = gpu_readback_data(t->model->device, readback);
        if (!bytes)
            break;
        if (t->collected < t->first_of_pass)
            continue;
        if (readback == t->logits_readback) {
            fine = read_logits(t, bytes, error);
            *done = t->pass.steps == 1;
        } else {
            fine = read_state(t, bytes, done, error);
        }
        if (!fine)
            return false;
    }
    return true;
}

// ---- Steps ----

static bool may_queue(const gnl_transcriber *t) {
    const gpu_caps *caps = gpu_capabilities(t->model->device);
    uint32_t ahead = caps->pace == GPU_CPU ? 2 : MIN(caps->queue_depth, TRANSCRIBER_READBACKS);
    bool logits_are_busy = t->steps_queued <= t->pass.start && t->collected < t->after_logits;
    return t->steps_queued < t->pass.steps && t->submitted - t->collected < ahead && !logits_are_busy;
}

// The first batch ends with the start, and reads its logits.
static bool queue_batch(gnl_transcriber *t, gnl_error *error) {
    bool first = t->steps_queued <= t->pass.start, fast = gpu_capabilities(t->model->device)->pace == GPU_DISCRETE;
    uint32_t usual = fast ? (uint32_t)CEIL_DIV(DISPATCHES_PER_BATCH, t->decoder->step_count) : 1;
    uint32_t end = first ? t->pass.start + 1 : MIN(t->steps_queued + usual, t->pass.steps);
    replay_reset(&t->queue);
    t->queue.readback = first ? t->logits_readback : t->state_readbacks[t->submitted % TRANSCRIBER_READBACKS];
    t->queue.result = first ? t->logits : t->state;
    for (; t->steps_queued < end; t->steps_queued++)
        if (!replay_add(&t->queue, t->decoder, 1, error))
            return false;
    return true;
}

bool transcriber_advance(gnl_transcriber *t, bool *done, gnl_error *error) {
    *done = false;
    if (!collect(t, done, error))
        return false;
    while (!*done) {
        if (!replay_advance(&t->queue, t->model->device, error))
            return false;
        if (!replay_is_submitted(&t->queue))
            break;
        if (t->queue.readback)
            t->batches[t->submitted++ % TRANSCRIBER_READBACKS] = t->queue.readback;
        if (t->queue.readback == t->logits_readback)
            t->after_logits = t->submitted;
        t->queue.readback = NULL;
        if (!may_queue(t))
            break;
        if (!queue_batch(t, error))
            return false;
    }
    return true;
}
