#include "engine/choice.h"

#include "base/array.h"
#include "chat/messages.h"
#include "engine/engine.h"
#include "engine/logprobs.h"
#include "tokenizer/characters.h"

#include <stdlib.h>

// ---- Running ----

static bool constrain(choice *c, gnl_error *error) {
    const uint32_t *mask = NULL;
    if (!reply_rules_constrain(&c->request->rules))
        return true;
    if (!reply_reader_mask(&c->reader, c->engine->model->info.vocabulary, &mask, error))
        return false;
    sequence_allow(c->sequence, mask);
    return true;
}

static bool copy_prompt(choice *c, gnl_error *error) {
    if (!ARRAY_RESERVE(c->tokens.ids, c->token_capacity, c->prompt->count))
        return FAIL_MEMORY(error);
    memcpy(c->tokens.ids, c->prompt->ids, c->prompt->count * sizeof *c->tokens.ids);
    c->tokens.count = c->prompt->count;
    return true;
}

// After a lost device, reading the reply again brings back all that the reader was holding.
static bool begin_reading(choice *c, gnl_error *error) {
    const gnl_tokenizer *tokenizer = c->engine->model->tokenizer;
    if (!tokenizer)
        return true;
    reply_reader_free(&c->reader);
    bool fine = reply_reader_begin(&c->reader, &c->request->rules, tokenizer, c->engine->index, &c->request->asked,
                                   *c->prompt, error);
    for (size_t i = c->prompt->count; fine && i < c->tokens.count; i++)
        fine = reply_reader_add(&c->reader, c->tokens.ids[i], false, error);
    return fine;
}

bool choice_start(choice *c, const gnl_engine *engine, bool dormant, gnl_error *error) {
    const gnl_reply_desc *asked = &c->request->asked;
    c->engine = engine;
    c->dormant = dormant;
    if (!c->tokens.count && !copy_prompt(c, error))
        return false;
    sequence_desc desc = {
        .tokens = c->tokens.ids,
        .count = c->tokens.count,
        .spans = c->request->views.spans,
        .span_count = c->request->views.count,
        .replied = c->reply_tokens,
        .max_tokens = asked->max_tokens ? asked->max_tokens - (uint32_t)c->reply_tokens : 0,
        .sampling = *asked->sampling,
        .presence_penalty = asked->presence_penalty,
        .frequency_penalty = asked->frequency_penalty,
        .biases = asked->biases,
        .bias_count = asked->bias_count,
        .request = c->request,
        .cache_scope = asked->cache_scope,
        .fresh = asked->no_cache,
        .constrained = reply_rules_constrain(&c->request->rules),
        .wants_logits = asked->logprobs,
    };
    // Far apart, so that requests with neighbouring seeds share no reply.
    desc.sampling.seed += c->index % asked->choices * 0x9e3779b97f4a7c15U;
    c->sequence = sequence_create(engine->scheduler, &desc, error);
    // Even a dormant one begins to read, as that may refuse the request.
    if (!c->sequence || !begin_reading(c, error))
        return false;
    if (dormant)
        reply_reader_release(&c->reader);
    return dormant || constrain(c, error);
}

static bool wake_if_running(choice *c, gnl_error *error) {
    if (!c->dormant || sequence_is_waiting(c->sequence))
        return true;
    c->dormant = false;
    return begin_reading(c, error) && constrain(c, error);
}

void choice_stop(choice *c) {
    sequence_free(c->sequence);
    reply_reader_release(&c->reader);
    c->sequence = NULL;
    c->engine = NULL;
    c->dormant = false;
}

void choice_free(choice *c) {
    choice_stop(c);
    reply_reader_free(&c->reader);
    free(c->tokens.ids);
}

bool choice_advance(choice *c, gnl_event *token, gnl_logprob *top, gnl_error *error) {
    sampled_token next = {0};
    bool arrived = false;
    token->kind = GNL_EVENT_NONE;
    if (!wake_if_running(c, error))
        return false;
    if (c->sequence && !c->dormant && !sequence_take(c->sequence, &next, &arrived, error))
        return false;
    if (!arrived)
        return true;
    if (!ARRAY_RESERVE(c->tokens.ids, c->token_capacity, c->tokens.count + 1))
        return FAIL_MEMORY(error);
    c->tokens.ids[c->tokens.count++] = next.token;
    if (c->reply_tokens++ == 0)
        c->cached_tokens = sequence_reused(c->sequence);
    const gnl_model *model = c->engine->model;
    if (!model->tokenizer)
        c->reader.finish = next.last ? GNL_FINISH_LENGTH : GNL_FINISH_NONE;
    else if (!reply_reader_add(&c->reader, next.token, next.last, error))
        return false;
    *token = (gnl_event){.kind = GNL_EVENT_TOKEN, .token = next.token, .finish = c->reader.finish};
    if (c->request->asked.logprobs && !c->reader.met_end)
        logprobs_rank(token, next.logits, model->info.vocabulary, c->request->asked.top_logprobs, top);
    if (!c->reader.finish)
        return constrain(c, error);
    choice_stop(c);
    return true;
}

bool choice_cancel(choice *c, gnl_error *error) {
    bool fine = !c->reader.answer_text || reply_reader_flush(&c->reader, error);
    c->reader.finish = GNL_FINISH_CANCELLED;
    choice_stop(c);
    return fine;
}

// ---- Events ----

// Tells the whole characters after the first `told` bytes, if there are any.
static void tell_text(gnl_event event, gnl_event_kind kind, const text *all, size_t *told, event_queue *events) {
    event.kind = kind;
    event.text = text_string(all) + *told;
    event.length = valid_utf8_length((span){event.text, all->length - *told});
    *told += event.length;
    if (event.length)
        events_add(events, event);
}

static void tell_call(const choice *c, gnl_event event, event_queue *events) {
    const uint64_t unique[] = {c->request->random, c->index, event.call};
    call_id id =
        call_id_from((span){(const char *)unique, sizeof unique}, c->request->rules.tools.offer.form.short_ids);
    const text *name = &c->reader.calls.items[event.call].name;
    event.kind = GNL_EVENT_CALL;
    event.call_id = id.text;
    event.text = name->data;
    event.length = name->length;
    events_add(events, event);
}

static void tell_calls(choice *c, gnl_event event, event_queue *events) {
    const call_reader *calls = &c->reader.calls;
    for (size_t number = c->told.calls ? c->told.calls - 1 : 0; number < calls->count; number++) {
        event.call = (uint32_t)number;
        if (number == c->told.calls) {
            tell_call(c, event, events);
            c->told.calls++;
            c->told.arguments = 0;
        }
        tell_text(event, GNL_EVENT_ARGUMENTS, &calls->items[number].arguments, &c->told.arguments, events);
    }
}

void choice_tell(choice *c, const gnl_event *token, gnl_usage usage, event_queue *events) {
    const gnl_event common = {.choice = c->index, .usage = usage};
    tell_text(common, GNL_EVENT_REASONING, &c->reader.reasoning, &c->told.reasoning, events);
    tell_text(common, GNL_EVENT_TEXT, &c->reader.content, &c->told.content, events);
    tell_calls(c, common, events);
    if (token) {
        gnl_event event = *token;
        event.choice = c->index;
        event.usage = usage;
        events_add(events, event);
    }
    if (c->reader.finish)
        events_add(
            events,
            (gnl_event){.kind = GNL_EVENT_FINISH, .choice = c->index, .finish = c->reader.finish, .usage = usage});
}
