#include "chat/openai/choice.h"

#include "base/array.h"
#include "chat/messages.h"
#include "chat/openai/logprobs.h"
#include "tokenizer/characters.h"

#include <stdlib.h>

// ---- Running ----

static bool steer(choice *c, gnl_error *error) {
    const uint32_t *mask = NULL;
    if (!reply_rules_steer(&c->settings->rules))
        return true;
    if (!reply_reader_mask(&c->reader, c->model->info.vocabulary, &mask, error))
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
    const parameters *asked = &c->settings->parameters;
    const gnl_request request = {.prompt = c->prompt->ids,
                                 .prompt_length = c->prompt->count,
                                 .stop = asked->stop,
                                 .stop_count = asked->stop_count,
                                 .ignore_end = asked->ignore_end,
                                 .raw_text = !c->settings->chat};
    reply_reader_free(&c->reader);
    bool fine =
        reply_reader_begin(&c->reader, &c->settings->rules, c->model->tokenizer, c->token_index, &request, error);
    for (size_t i = c->prompt->count; fine && i < c->tokens.count; i++)
        fine = reply_reader_add(&c->reader, c->tokens.ids[i], false, error);
    return fine;
}

bool choice_start(choice *c, const gnl_model *model, const token_index *index, scheduler *s, bool dormant,
                  gnl_error *error) {
    const parameters *asked = &c->settings->parameters;
    c->model = model;
    c->token_index = index;
    c->dormant = dormant;
    // Even a dormant one begins to read, as that may refuse the request.
    if (!(c->tokens.count || copy_prompt(c, error)) || !begin_reading(c, error))
        return false;
    if (dormant)
        reply_reader_release(&c->reader);
    sequence_desc desc = {
        .tokens = c->tokens.ids,
        .count = c->tokens.count,
        .replied = c->reply_tokens,
        .max_tokens = asked->max_tokens ? asked->max_tokens - (uint32_t)c->reply_tokens : 0,
        .sampling = asked->sampling,
        .presence_penalty = asked->presence_penalty,
        .frequency_penalty = asked->frequency_penalty,
        .biases = asked->biases,
        .bias_count = asked->bias_count,
        .request = c->settings,
        .cache_scope = asked->cache_scope,
        .fresh = !asked->cache_prompt,
        .steered = reply_rules_steer(&c->settings->rules),
        .wants_logits = asked->logprobs,
    };
    // Far apart, so that requests with neighbouring seeds share no reply.
    desc.sampling.seed += c->index % asked->n * 0x9e3779b97f4a7c15U;
    c->sequence = sequence_create(s, &desc, error);
    return c->sequence && (dormant || steer(c, error));
}

static bool wake_if_running(choice *c, gnl_error *error) {
    if (!c->dormant || sequence_is_waiting(c->sequence))
        return true;
    c->dormant = false;
    return begin_reading(c, error) && steer(c, error);
}

void choice_stop(choice *c) {
    sequence_free(c->sequence);
    reply_reader_release(&c->reader);
    c->sequence = NULL;
    c->model = NULL;
    c->dormant = false;
}

void choice_free(choice *c) {
    choice_stop(c);
    reply_reader_free(&c->reader);
    json_decref(c->logprobs);
    free(c->tokens.ids);
}

static bool note_logprobs(choice *c, const sampled_token *next) {
    const logprobs_desc desc = {.tokenizer = c->model->tokenizer,
                                .logits = next->logits,
                                .vocabulary = c->model->info.vocabulary,
                                .token = next->token,
                                .top = c->settings->parameters.top_logprobs,
                                .chat = c->settings->chat,
                                .text_offset = c->characters};
    for (const char *byte = gnl_token_bytes(desc.tokenizer, desc.token, NULL); *byte; byte++)
        c->characters += (*byte & 0xc0) != 0x80;
    c->logprobs = c->logprobs ? c->logprobs : logprobs_create(desc.chat);
    return c->logprobs && logprobs_add(c->logprobs, &desc);
}

bool choice_advance(choice *c, bool *advanced, gnl_error *error) {
    sampled_token next = {0};
    *advanced = false;
    if (!wake_if_running(c, error))
        return false;
    if (c->sequence && !c->dormant && !sequence_take(c->sequence, &next, advanced, error))
        return false;
    if (!*advanced)
        return true;
    if (!ARRAY_RESERVE(c->tokens.ids, c->token_capacity, c->tokens.count + 1))
        return FAIL_MEMORY(error);
    c->tokens.ids[c->tokens.count++] = next.token;
    if (c->reply_tokens++ == 0)
        c->cached_tokens = sequence_reused(c->sequence);
    if (!reply_reader_add(&c->reader, next.token, next.last, error))
        return false;
    if (c->settings->parameters.logprobs && !c->reader.met_end && !note_logprobs(c, &next))
        return FAIL_MEMORY(error);
    if (!c->reader.finish)
        return steer(c, error);
    choice_stop(c);
    return true;
}

// ---- JSON ----

// The whole characters after the first `sent` bytes.
static span unsent(const text *all, size_t sent) {
    span rest = {text_string(all) + sent, all->length - sent};
    return (span){rest.data, valid_utf8_length(rest)};
}

static json_t *take_unsent(const text *all, size_t *sent) {
    span rest = unsent(all, *sent);
    *sent += rest.length;
    return json_stringn(rest.data, rest.length);
}

static bool has_more_arguments(const choice *c) {
    return c->sent.calls && unsent(&c->reader.calls.items[c->sent.calls - 1].arguments, c->sent.arguments).length;
}

static bool has_news_of_calls(const choice *c) {
    return c->sent.calls < c->reader.calls.count || has_more_arguments(c);
}

bool choice_has_news(const choice *c) {
    return c->sent.content < c->reader.content.length || c->sent.reasoning < c->reader.reasoning.length ||
           c->logprobs || has_news_of_calls(c);
}

// The next call, or more of the last one.
static json_t *tell_call(choice *c) {
    bool begins = !has_more_arguments(c);
    if (begins) {
        c->sent.calls++;
        c->sent.arguments = 0;
    }
    size_t number = c->sent.calls - 1;
    const tool_call *call = &c->reader.calls.items[number];
    const uint64_t unique[] = {c->settings->random, c->index, number};
    call_id id = call_id_from((span){(const char *)unique, sizeof unique}, c->settings->rules.tools.format->short_ids);
    json_t *place = c->settings->parameters.stream ? json_integer((json_int_t)number) : NULL;
    return json_pack("{so* ss* ss* s{ss* so}}", "index", place, "id", begins ? id.text : NULL, "type",
                     begins ? "function" : NULL, "function", "name", begins ? text_string(&call->name) : NULL,
                     "arguments", take_unsent(&call->arguments, &c->sent.arguments));
}

static json_t *tell_message(choice *c) {
    const reply_reader *reader = &c->reader;
    bool calls_alone = !c->settings->parameters.stream && reader->calls.count && !reader->content.length;
    json_t *message = json_pack("{ss* so}", "role", c->announced ? NULL : "assistant", "content",
                                calls_alone ? json_null() : take_unsent(&reader->content, &c->sent.content));
    bool fine =
        c->sent.reasoning == reader->reasoning.length ||
        json_object_set_new(message, "reasoning_content", take_unsent(&reader->reasoning, &c->sent.reasoning)) == 0;
    fine = fine && (!has_news_of_calls(c) || json_object_set_new(message, "tool_calls", json_array()) == 0);
    while (fine && has_news_of_calls(c))
        fine = json_array_append_new(json_object_get(message, "tool_calls"), tell_call(c)) == 0;
    if (!fine)
        json_decref(message);
    return fine ? message : NULL;
}

json_t *choice_tell(choice *c, bool with_finish) {
    const choice_settings *settings = c->settings;
    const char *chat_key = settings->parameters.stream ? "delta" : "message";
    json_t *said = settings->chat ? tell_message(c) : take_unsent(&c->reader.content, &c->sent.content);
    json_t *logprobs = c->logprobs;
    if (!logprobs && settings->parameters.logprobs && !settings->parameters.stream)
        logprobs = logprobs_create(settings->chat);
    c->logprobs = NULL;
    c->announced = true;
    return json_pack("{si so so? ss?}", "index", (int)c->index, settings->chat ? chat_key : "text", said, "logprobs",
                     logprobs, "finish_reason", with_finish ? c->reader.finish : NULL);
}
