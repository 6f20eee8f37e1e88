#include "engine/session.h"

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
    const gnl_engine_desc sizes = {
        .context = asked.context, .batch = asked.batch, .speculate = asked.speculate, .use = GNL_USE_TEXT};
    session->engine = gnl_engine_create(model, &sizes, error);
    if (session->engine)
        return session;
    free(session);
    return NULL;
}

static void end_reply(gnl_session *session) {
    gnl_reply_free(session->reply);
    session->reply = NULL;
}

void gnl_session_free(gnl_session *session) {
    if (!session)
        return;
    end_reply(session);
    gnl_engine_free(session->engine);
    text_free(&session->answer);
    text_free(&session->reasoning);
    free(session);
}

gnl_session_info gnl_session_describe(const gnl_session *session) {
    gnl_engine_info info = gnl_engine_describe(session->engine);
    return (gnl_session_info){.context = info.context,
                              .reused_tokens = session->reused,
                              .cache_bytes = info.cache_bytes,
                              .work_bytes = info.work_bytes,
                              .guessed = info.drafted,
                              .guessed_right = info.accepted};
}

void gnl_session_truncate(gnl_session *session, uint32_t length) {
    end_reply(session);
    scheduler_truncate(session->engine->scheduler, length);
}

runner *session_lend_runner(gnl_session *session) {
    end_reply(session);
    return scheduler_lend_runner(session->engine->scheduler);
}

bool gnl_session_start(gnl_session *session, const gnl_request *request, gnl_error *error) {
    if (!session || !request)
        return FAIL(error, GNL_ERROR_ARGUMENT, "starting a reply needs a session and a request");
    const gnl_reply_desc desc = {.prompts = &(gnl_tokens){(int32_t *)request->prompt, request->prompt_length},
                                 .prompt_count = 1,
                                 .sampling = request->sampling,
                                 .max_tokens = request->max_tokens,
                                 .stop = request->stop,
                                 .stop_count = request->stop_count,
                                 .ignore_end = request->ignore_end,
                                 .raw_text = request->raw_text};
    gnl_reply *reply = gnl_reply_start(session->engine, &desc, error);
    if (!reply)
        return false;
    end_reply(session);
    scheduler_admit(session->engine->scheduler);
    session->reply = reply;
    session->reused = sequence_reused(reply->choices->sequence);
    session->cancelled = request->cancelled;
    session->user = request->user;
    return true;
}

// Gathers texts up to an event of the kind `until`, or until there is none.
static bool gather(gnl_session *session, gnl_event_kind until, gnl_event *event, gnl_error *error) {
    while (gnl_reply_next(session->reply, event, error)) {
        if (event->kind == until || event->kind == GNL_EVENT_NONE)
            return !(session->answer.failed || session->reasoning.failed) || FAIL_MEMORY(error);
        text_append(event->kind == GNL_EVENT_REASONING ? &session->reasoning : &session->answer, event->text,
                    event->length);
    }
    return false;
}

// The engine is polled only once the caller has all its tokens, so that a reply never runs far ahead.
static bool next_token(gnl_session *session, gnl_event *token, gnl_error *error) {
    if (session->cancelled && session->cancelled(session->user)) {
        gnl_reply_cancel(session->reply);
        bool fine = gather(session, GNL_EVENT_DONE, token, error);
        *token = (gnl_event){.kind = GNL_EVENT_TOKEN, .token = -1, .finish = GNL_FINISH_CANCELLED};
        return fine;
    }
    return gather(session, GNL_EVENT_TOKEN, token, error) &&
           (token->kind != GNL_EVENT_NONE ||
            (gnl_engine_poll(session->engine, error) && gather(session, GNL_EVENT_TOKEN, token, error)));
}

bool session_poll(gnl_session *session, gnl_piece *piece, bool *ready, gnl_error *error) {
    if (!session->reply)
        return FAIL(error, GNL_ERROR_ARGUMENT, "no reply is under way; call gnl_session_start first");
    text_truncate(&session->answer, 0);
    text_truncate(&session->reasoning, 0);
    gnl_event token = {0};
    bool fine = next_token(session, &token, error);
    *ready = fine && token.kind == GNL_EVENT_TOKEN;
    if (*ready)
        *piece = (gnl_piece){.token = token.token,
                             .text = text_string(&session->answer),
                             .length = session->answer.length,
                             .finish = token.finish,
                             .reasoning = text_string(&session->reasoning),
                             .reasoning_length = session->reasoning.length};
    if (!fine || token.finish != GNL_FINISH_NONE)
        end_reply(session);
    return fine;
}
