#include "session/session.h"

#include "tokenizer/tokenizer.h"

#include <stdlib.h>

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
    const gnl_session_desc asked = desc ? *desc : (gnl_session_desc){0};
    session->model = model;
    session->scheduler = scheduler_create(
        model, &(scheduler_desc){.context = asked.context, .batch = asked.batch, .guesses = asked.speculate}, error);
    if (session->scheduler)
        return session;
    free(session);
    return NULL;
}

static void end_reply(gnl_session *session) {
    sequence_free(session->reply);
    session->reply = NULL;
}

void gnl_session_free(gnl_session *session) {
    if (!session)
        return;
    end_reply(session);
    scheduler_free(session->scheduler);
    reply_parts_free(&session->parts);
    free(session);
}

gnl_session_info gnl_session_describe(const gnl_session *session) {
    scheduler_info info = scheduler_describe(session->scheduler);
    return (gnl_session_info){.context = info.context,
                              .reused_tokens = session->reused,
                              .cache_bytes = info.cache_bytes,
                              .work_bytes = info.work_bytes,
                              .guessed = info.guessed,
                              .guessed_right = info.guessed_right};
}

void gnl_session_truncate(gnl_session *session, uint32_t length) {
    end_reply(session);
    scheduler_truncate(session->scheduler, length);
}

runner *session_lend_runner(gnl_session *session) {
    end_reply(session);
    return scheduler_lend_runner(session->scheduler);
}

bool session_start(gnl_session *session, const gnl_request *request, gnl_error *error) {
    const gnl_tokenizer *tokenizer = session->model->tokenizer;
    if (!tokenizer && request->stop_count)
        return FAIL(error, GNL_ERROR_ARGUMENT, "stop strings need text; load the model with its tokenizer");
    const sequence_desc desc = {.tokens = request->prompt,
                                .count = request->prompt_length,
                                .max_tokens = request->max_tokens,
                                .sampling = *request->sampling};
    sequence *reply = sequence_create(session->scheduler, &desc, error);
    if (!reply || (tokenizer && !reply_parts_begin(&session->parts, tokenizer, request, error))) {
        sequence_free(reply);
        return false;
    }
    end_reply(session);
    scheduler_admit(session->scheduler);
    session->reply = reply;
    session->reused = sequence_reused(reply);
    session->ignore_end = request->ignore_end;
    session->cancelled = request->cancelled;
    session->user = request->user;
    return true;
}

static bool make_piece(gnl_session *session, int32_t token, gnl_finish finish, gnl_piece *piece, gnl_error *error) {
    *piece = (gnl_piece){.token = token, .text = "", .finish = finish, .reasoning = ""};
    return !session->parts.answer || reply_parts_add(&session->parts, piece, error);
}

static gnl_finish finish_of(const gnl_session *session, sampled_token next) {
    const gnl_tokenizer *tokenizer = session->model->tokenizer;
    if (tokenizer && !session->ignore_end && tokenizer_ends_reply(tokenizer, next.token))
        return GNL_FINISH_STOP;
    return next.last ? GNL_FINISH_LENGTH : GNL_FINISH_NONE;
}

static bool advance(gnl_session *session, gnl_piece *piece, bool *ready, gnl_error *error) {
    *ready = true;
    if (session->cancelled && session->cancelled(session->user))
        return make_piece(session, -1, GNL_FINISH_CANCELLED, piece, error);
    sampled_token next;
    if (!scheduler_collect(session->scheduler, error) || !sequence_take(session->reply, &next, ready, error) ||
        (*ready && !make_piece(session, next.token, finish_of(session, next), piece, error)))
        return false;
    return (*ready && piece->finish != GNL_FINISH_NONE) || scheduler_feed(session->scheduler, error);
}

bool session_poll(gnl_session *session, gnl_piece *piece, bool *ready, gnl_error *error) {
    if (!session->reply)
        return FAIL(error, GNL_ERROR_ARGUMENT, "no reply is under way; call gnl_session_start first");
    bool fine = advance(session, piece, ready, error);
    if (!fine || (*ready && piece->finish != GNL_FINISH_NONE))
        end_reply(session);
    return fine;
}
