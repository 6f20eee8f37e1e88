#include "session/session.h"

#include "base/numbers.h"
#include "sampler/sampler.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

enum { RESULT_BYTES = offsetof(sampler_state, recent) };

static bool allocate(gnl_session *session, gnl_error *error) {
    session->tokens = calloc(session->runner.cache.context, sizeof *session->tokens);
    if (!session->tokens)
        return FAIL_MEMORY(error);
    for (int i = 0; i < SESSION_MAX_AHEAD; i++)
        if (!(session->results[i] = gpu_readback_create(session->runner.model->device, RESULT_BYTES, error)))
            return false;
    return true;
}

gnl_session *gnl_session_create(gnl_model *model, const gnl_session_desc *desc, gnl_error *error) {
    if (!model) {
        error_set(error, GNL_ERROR_ARGUMENT, "a session needs a model; check the result of gnl_model_load");
        return NULL;
    }
    gnl_session *session = calloc(1, sizeof *session);
    if (!session) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    if (runner_create(&session->runner, model, desc ? desc : &(gnl_session_desc){0}, error) && allocate(session, error))
        return session;
    gnl_session_free(session);
    return NULL;
}

void gnl_session_free(gnl_session *session) {
    if (!session)
        return;
    for (int i = 0; i < SESSION_MAX_AHEAD; i++)
        gpu_readback_free(session->runner.model->device, session->results[i]);
    runner_free(&session->runner);
    reply_parts_free(&session->parts);
    free(session->tokens);
    free(session);
}

gnl_session_info gnl_session_describe(const gnl_session *session) {
    return (gnl_session_info){.context = session->runner.cache.context,
                              .reused_tokens = session->reused,
                              .cache_bytes = session->runner.cache.buffers.bytes,
                              .work_bytes = runner_work_bytes(&session->runner)};
}

// Steps that ran ahead wrote only rows that are not counted, and that will be written again before they are read.
static void cut_to(gnl_session *session, uint32_t length) {
    replay_reset(&session->runner.queue);
    session->replying = false;
    session->first_wanted_result = session->results_sent;
    length = MIN(MIN(session->computed, session->known), length);
    if (!nn_cache_can_resume(&session->runner.cache, length))
        length = 0;
    snapshots_truncate(&session->runner.snapshots, length, session->computed);
    session->known = session->queued = session->computed = length;
}

void gnl_session_truncate(gnl_session *session, uint32_t length) {
    cut_to(session, length);
    session->runner.snapshots.cut = length;
}

bool model_check_token(const gnl_model *model, int32_t token, gnl_error *error) {
    return (token >= 0 && (uint32_t)token < model->info.vocabulary) ||
           FAIL(error, GNL_ERROR_ARGUMENT, "token %d is outside the model's vocabulary; use ids from 0 to %u", token,
                model->info.vocabulary - 1);
}

bool session_check_tokens(const gnl_session *session, const int32_t *tokens, size_t count, uint32_t spare,
                          gnl_error *error) {
    uint32_t context = session->runner.cache.context;
    if (!tokens || count == 0)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the prompt is empty; give at least one token");
    if (count > context - spare)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "the prompt has %zu tokens, and the context holds %u%s; shorten it or raise the context", count,
                    context, spare ? " with the reply" : "");
    for (size_t i = 0; i < count; i++)
        if (!model_check_token(session->runner.model, tokens[i], error))
            return false;
    return true;
}

bool session_start(gnl_session *session, const gnl_request *request, gnl_error *error) {
    const gnl_model *model = session->runner.model;
    sampler_settings settings;
    if (!session_check_tokens(session, request->prompt, request->prompt_length, 1, error) ||
        !sampler_settings_from(request->sampling, &settings, error))
        return false;
    if (!model->tokenizer && request->stop_count)
        return FAIL(error, GNL_ERROR_ARGUMENT, "stop strings need text; load the model with its tokenizer");
    uint32_t length = (uint32_t)request->prompt_length;
    if (model->tokenizer && !reply_parts_begin(&session->parts, model->tokenizer, request, error))
        return false;

    // The last token always runs, for its logits.
    uint32_t same = 0;
    while (same < MIN(length - 1, session->known) && session->tokens[same] == request->prompt[same])
        same++;
    cut_to(session, same);
    if (model->declared.state_count)
        session->queued = session->computed = snapshots_resume(&session->runner.snapshots, session->computed, length);
    session->reused = session->computed;
    memcpy(session->tokens, request->prompt, length * sizeof *session->tokens);
    session->known = session->prompt_length = length;
    uint32_t room = session->runner.cache.context - length;
    session->end = length + (request->max_tokens ? MIN(request->max_tokens, room) : room);
    session->ignore_end = request->ignore_end;
    session->cancelled = request->cancelled;
    session->user = request->user;
    session->replying = gpu_write(model->device, session->runner.settings, &settings, error);
    return session->replying;
}

static bool queue_prompt_chunk(gnl_session *session, gnl_error *error) {
    runner *r = &session->runner;
    uint32_t first = session->queued, count = MIN(session->prompt_length - first, r->batch);
    if (!runner_queue_tokens(r, session->tokens + first, first, count, error))
        return false;
    session->queued += count;
    if (session->queued < session->prompt_length)
        return true;
    sampler_state state = sampler_state_after(session->tokens, session->prompt_length);
    return gpu_write(r->model->device, r->state, &state, error);
}

static bool queue_step(gnl_session *session, gnl_error *error) {
    runner *r = &session->runner;
    bool queued = session->queued < session->prompt_length ? queue_prompt_chunk(session, error)
                                                           : runner_queue_sampled(r, session->queued++, error);
    if (!queued || session->queued < session->prompt_length)
        return queued;
    r->queue.readback = session->results[session->results_sent % SESSION_MAX_AHEAD];
    r->queue.result = (gpu_range){r->state.buffer, 0, RESULT_BYTES};
    return runner_add_sampler(r, error);
}

static bool wants_a_step(const gnl_session *session) {
    // A CPU adapter is never idle for long, so steps past the end of the reply would only be wasted.
    const gnl_model *model = session->runner.model;
    uint32_t depth = gpu_capabilities(model->device)->queue_depth;
    uint64_t ahead = model->declared.caps.kind == GPU_CPU ? 1 : MIN(depth, SESSION_MAX_AHEAD);
    return session->queued + 1 < session->end && session->results_sent - session->results_taken < ahead;
}

static bool feed(gnl_session *session, gnl_error *error) {
    gnl_device *device = session->runner.model->device;
    replay *queue = &session->runner.queue;
    while (replay_has_room(device) && (!replay_is_submitted(queue) || wants_a_step(session))) {
        if ((replay_is_submitted(queue) && !queue_step(session, error)) || !replay_advance(queue, device, error))
            return false;
        if (replay_is_submitted(queue)) {
            session->runner.snapshots.positions[0] = session->computed = session->queued;
            session->results_sent += queue->readback != NULL;
        }
    }
    return true;
}

// The oldest result that is wanted and has arrived.
static const sampler_state *take_result(gnl_session *session) {
    while (session->results_taken < session->results_sent) {
        gpu_readback *readback = session->results[session->results_taken % SESSION_MAX_AHEAD];
        const sampler_state *result = gpu_readback_data(session->runner.model->device, readback);
        if (!result || session->results_taken++ >= session->first_wanted_result)
            return result;
    }
    return NULL;
}

static bool make_piece(gnl_session *session, int32_t token, gnl_finish finish, gnl_piece *piece, gnl_error *error) {
    *piece = (gnl_piece){.token = token, .text = "", .finish = finish, .reasoning = ""};
    return !session->parts.answer || reply_parts_add(&session->parts, piece, error);
}

static bool accept_token(gnl_session *session, const sampler_state *result, gnl_piece *piece, gnl_error *error) {
    if (!result->finite)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "the model's logits are not finite, so its weights are likely corrupt; "
                    "download it again, and test the GPU with `gunnel devices --check`");
    const gnl_tokenizer *tokenizer = session->runner.model->tokenizer;
    int32_t token = (int32_t)result->token;
    session->tokens[session->known++] = token;
    gnl_finish finish = session->known == session->end ? GNL_FINISH_LENGTH : GNL_FINISH_NONE;
    if (tokenizer && !session->ignore_end && tokenizer_ends_reply(tokenizer, token))
        finish = GNL_FINISH_STOP;
    return make_piece(session, token, finish, piece, error);
}

static bool advance(gnl_session *session, gnl_piece *piece, bool *ready, gnl_error *error) {
    *ready = true;
    if (session->cancelled && session->cancelled(session->user))
        return make_piece(session, -1, GNL_FINISH_CANCELLED, piece, error);
    if (!gpu_poll(session->runner.model->device, error))
        return false;
    const sampler_state *result = take_result(session);
    *ready = result != NULL;
    if (result && !accept_token(session, result, piece, error))
        return false;
    return (result && piece->finish != GNL_FINISH_NONE) || feed(session, error);
}

bool session_poll(gnl_session *session, gnl_piece *piece, bool *ready, gnl_error *error) {
    if (!session->replying)
        return FAIL(error, GNL_ERROR_ARGUMENT, "no reply is under way; call gnl_session_start first");
    bool fine = advance(session, piece, ready, error);
    if (!fine || (*ready && piece->finish != GNL_FINISH_NONE))
        cut_to(session, UINT32_MAX);
    return fine;
}
