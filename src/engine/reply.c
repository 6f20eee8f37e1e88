#include "engine/reply.h"

#include "base/numbers.h"
#include "engine/embedding.h"
#include "engine/speech.h"
#include "platform/platform.h"

#include <stdlib.h>

// ---- The engine's list ----

static void join(gnl_reply *reply) {
    gnl_engine *engine = reply->engine;
    reply->previous = engine->last;
    reply->next = NULL;
    *(engine->last ? &engine->last->next : &engine->first) = reply;
    engine->last = reply;
}

static void leave(gnl_reply *reply) {
    gnl_engine *engine = reply->engine;
    *(reply->previous ? &reply->previous->next : &engine->first) = reply->next;
    *(reply->next ? &reply->next->previous : &engine->last) = reply->previous;
}

void reply_go_last(gnl_reply *reply) {
    leave(reply);
    join(reply);
}

void reply_end(gnl_reply *reply) {
    for (size_t i = 0; i < reply->choice_count; i++)
        choice_stop(&reply->choices[i]);
    if (reply->phase == REPLY_UNDER_WAY) {
        gnl_engine *engine = reply->engine;
        leave(reply);
        if (reply->transcription)
            speech_stop(reply);
        engine->embedding = engine->embedding == reply ? NULL : engine->embedding;
        engine->news++;
    }
    reply->phase = REPLY_OVER;
}

// ---- Beginning and ending ----

static bool make_choices(gnl_reply *reply, gnl_error *error) {
    const gnl_reply_desc *asked = &reply->request.asked;
    reply->choices = calloc(asked->prompt_count * asked->choices, sizeof *reply->choices);
    if (!reply->choices)
        return FAIL_MEMORY(error);
    reply->choice_count = asked->prompt_count * asked->choices;
    for (uint32_t i = 0; i < reply->choice_count; i++)
        reply->choices[i] =
            (choice){.request = &reply->request, .prompt = &asked->prompts[i / asked->choices], .index = i};
    return true;
}

gnl_reply *reply_prepare(gnl_engine *engine, const gnl_reply_desc *desc, const request_extras *extras,
                         api_error *error) {
    gnl_reply *reply = calloc(1, sizeof *reply);
    if (!reply) {
        (void)FAIL_MEMORY(&error->cause);
        return NULL;
    }
    reply->engine = engine;
    reply->start_time = reply->first_token_time = reply->last_token_time = extras->arrived;
    if (request_read(&reply->request, engine, desc, extras, error) && make_choices(reply, &error->cause))
        return reply;
    gnl_reply_free(reply);
    return NULL;
}

void gnl_reply_free(gnl_reply *reply) {
    if (!reply)
        return;
    reply_end(reply);
    for (size_t i = 0; i < reply->choice_count; i++)
        choice_free(&reply->choices[i]);
    request_free(&reply->request);
    events_free(&reply->events);
    free(reply->choices);
    free(reply);
}

static bool is_held_back(const choice *one) {
    return !one->sequence && !one->reader.finish;
}

uint32_t reply_held_back(const gnl_reply *reply) {
    uint32_t count = 0;
    for (size_t i = 0; i < reply->choice_count; i++)
        count += is_held_back(&reply->choices[i]);
    return count;
}

// A sequence takes memory even while it waits. So choices start as slots are free, and one more keeps the request's
// place in line, unless it has all the slots.
static bool start_choices(gnl_reply *reply, gnl_error *error) {
    uint32_t waiting = 0, started = 0;
    for (const choice *one = reply->choices; one < reply->choices + reply->choice_count; one++) {
        started += one->sequence != NULL;
        waiting += one->sequence && sequence_is_waiting(one->sequence);
    }
    if (waiting || !reply_held_back(reply))
        return true;
    scheduler_info load = scheduler_describe(reply->engine->scheduler);
    uint32_t free_slots = load.parallel - MIN(load.running + load.waiting, load.parallel);
    uint32_t count = free_slots ? free_slots : started < load.parallel;
    for (size_t i = 0; count && i < reply->choice_count; i++) {
        if (!is_held_back(&reply->choices[i]))
            continue;
        if (!choice_start(&reply->choices[i], reply->engine, !free_slots, error))
            return false;
        count--;
    }
    return true;
}

bool reply_index_tokens(gnl_engine *engine, gnl_error *error) {
    if (!engine->index)
        engine->index = token_index_create(engine->model->tokenizer, engine->model->info.vocabulary, error);
    return engine->index != NULL;
}

static bool begin(gnl_reply *reply) {
    reply_rules *rules = &reply->request.rules;
    api_error *failure = &reply->failure;
    if (!model_check_loaded(reply->engine->model, &failure->cause))
        return false;
    if (reply->texts.count)
        return embedding_begin(reply);
    return reply->transcription ||
           (reply_rules_compile(rules, reply->engine->model->tokenizer, failure) &&
            (!reply_rules_constrain(rules) || reply_index_tokens(reply->engine, &failure->cause)) &&
            start_choices(reply, &failure->cause));
}

bool reply_submit(gnl_reply *reply, api_error *error) {
    if (reply->phase != REPLY_PREPARED)
        return REFUSE(error, NULL, GNL_ERROR_ARGUMENT, "the reply was submitted or cancelled before; prepare another");
    if (!reply->engine)
        return REFUSE(error, NULL, GNL_ERROR_ARGUMENT, "the reply is detached; resume it on an engine");
    reply->phase = REPLY_UNDER_WAY;
    join(reply);
    if (begin(reply))
        return true;
    reply_end(reply);
    *error = reply->failure;
    return false;
}

void gnl_reply_detach(gnl_reply *reply) {
    reply_end(reply);
    reply_rules_release(&reply->request.rules);
    reply->engine = NULL;
    reply->phase = REPLY_PREPARED;
    reply->failure = (api_error){0};
}

bool gnl_reply_resume(gnl_reply *reply, gnl_engine *engine, gnl_error *error) {
    if (!reply || !engine || reply->engine || !reply->choice_count)
        return FAIL(error, GNL_ERROR_ARGUMENT, "resuming needs an engine, and a detached reply that writes text");
    api_error problem = {0};
    if (!request_check_engine(engine, reply->request.has_tokenizer, &problem))
        return api_error_pass(false, &problem, error);
    reply->engine = engine;
    return gnl_reply_submit(reply, error);
}

void gnl_reply_cancel(gnl_reply *reply) {
    if (reply->phase == REPLY_OVER)
        return;
    for (size_t i = 0; i < reply->choice_count; i++) {
        choice *one = &reply->choices[i];
        if (!one->reader.finish && choice_cancel(one, &reply->failure.cause))
            choice_tell(one, NULL, reply_usage(reply), &reply->events);
    }
    reply_end(reply);
}

// ---- Under way ----

bool reply_is_running(const gnl_reply *reply) {
    for (size_t i = 0; i < reply->choice_count; i++)
        if (reply->choices[i].sequence && !sequence_is_waiting(reply->choices[i].sequence))
            return true;
    return false;
}

void reply_pause(gnl_reply *reply, size_t awake) {
    for (size_t i = 0, unfinished = 0; i < reply->choice_count; i++)
        if (reply->choices[i].sequence)
            sequence_pause(reply->choices[i].sequence, unfinished++ >= awake);
}

gnl_usage reply_usage(const gnl_reply *reply) {
    gnl_usage usage = {.choices = reply->choice_count,
                       .prompt_tokens = reply->texts.tokens,
                       .prompt_seconds = reply->first_token_time - reply->start_time,
                       .reply_seconds = reply->last_token_time - reply->first_token_time};
    for (size_t i = 0; i < reply->choice_count; i++) {
        const choice *one = &reply->choices[i];
        bool first_of_prompt = i % reply->request.asked.choices == 0;
        usage.prompt_tokens += first_of_prompt ? one->prompt->count : 0;
        usage.cached_tokens += first_of_prompt ? one->cached_tokens : 0;
        usage.reply_tokens += one->reply_tokens;
    }
    return usage;
}

static bool advance_choice(gnl_reply *reply, choice *one, double now, gnl_error *error) {
    gnl_logprob top[GNL_MAX_TOP_LOGPROBS];
    for (gnl_event token; choice_advance(one, &token, top, error);) {
        if (token.kind == GNL_EVENT_NONE)
            return !reply->events.failed || FAIL_MEMORY(error);
        reply->first_token_time = reply->has_tokens ? reply->first_token_time : now;
        reply->last_token_time = now;
        reply->has_tokens = true;
        reply->engine->news++;
        choice_tell(one, &token, reply_usage(reply), &reply->events);
    }
    return false;
}

void reply_advance(gnl_reply *reply, double now) {
    gnl_error *error = &reply->failure.cause;
    bool fine = true, finished = true;
    for (size_t i = 0; fine && i < reply->choice_count; i++) {
        fine = advance_choice(reply, &reply->choices[i], now, error);
        finished &= reply->choices[i].reader.finish != GNL_FINISH_NONE;
    }
    if (!fine || finished || !start_choices(reply, error))
        reply_end(reply);
}

bool reply_next(gnl_reply *reply, gnl_event *event, api_error *error) {
    if (events_take(&reply->events, event))
        return true;
    *event = (gnl_event){.text = ""};
    if (reply->phase == REPLY_PREPARED)
        return REFUSE(error, NULL, GNL_ERROR_ARGUMENT, "the reply is not under way; submit it first");
    if (reply->phase == REPLY_UNDER_WAY)
        return true;
    if (reply->failure.cause.status != GNL_OK) {
        *error = reply->failure;
        return false;
    }
    event->kind = GNL_EVENT_DONE;
    event->usage = reply_usage(reply);
    return !reply->events.failed || FAIL_MEMORY(&error->cause);
}

// ---- The public face ----

gnl_reply *gnl_reply_prepare(gnl_engine *engine, const gnl_reply_desc *desc, gnl_error *error) {
    if (!engine || !desc) {
        error_set(error, GNL_ERROR_ARGUMENT, "a reply needs an engine and a request; one of them is NULL");
        return NULL;
    }
    api_error problem = {0};
    const request_extras extras = {.random = platform_random(), .arrived = platform_seconds()};
    gnl_reply *reply = reply_prepare(engine, desc, &extras, &problem);
    api_error_pass(reply != NULL, &problem, error);
    return reply;
}

bool gnl_reply_submit(gnl_reply *reply, gnl_error *error) {
    if (!reply)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_reply_submit was given NULL; check the result of gnl_reply_prepare");
    api_error problem;
    return api_error_pass(reply_submit(reply, &problem), &problem, error);
}

gnl_reply *gnl_reply_start(gnl_engine *engine, const gnl_reply_desc *desc, gnl_error *error) {
    gnl_reply *reply = gnl_reply_prepare(engine, desc, error);
    if (reply && gnl_reply_submit(reply, error))
        return reply;
    gnl_reply_free(reply);
    return NULL;
}

bool gnl_reply_next(gnl_reply *reply, gnl_event *event, gnl_error *error) {
    if (!reply || !event)
        return FAIL(error, GNL_ERROR_ARGUMENT, "reading a reply needs the reply, and a place for the event");
    api_error problem;
    return api_error_pass(reply_next(reply, event, &problem), &problem, error);
}
