#include "chat/completion.h"

#include "base/array.h"
#include "base/numbers.h"
#include "chat/parameters.h"
#include "chat/request.h"
#include "session/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct completion {
    bool chat, announced;
    json_t *body;
    json_t *envelope; // the members that every chunk repeats
    parameters parameters;
    gnl_tokens tokens; // the prompt, and the reply so far
    size_t token_capacity, prompt_length, cached_tokens;
    text reply, reasoning;
    double start_time, first_token_time, last_token_time;
};

// ---- The request ----

static bool check_content(const json_t *message, size_t index, gnl_error *error) {
    const json_t *content = json_object_get(message, "content");
    return !content || json_is_null(content) || json_is_string(content) || chat_is_text_parts(content) ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "messages[%zu].content holds something other than text; give a string, or parts of type \"text\"",
                index);
}

static bool read_messages(completion *c, const gnl_tokenizer *tokenizer, gnl_error *error) {
    const json_t *messages = json_object_get(c->body, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        if (!check_content(json_array_get(messages, i), i, error))
            return false;
    gnl_chat_desc chat = {.request_json = json_dumps(c->body, JSON_COMPACT)};
    bool read = chat.request_json ? gnl_chat_tokens(tokenizer, &chat, &c->tokens, error) : FAIL_MEMORY(error);
    free((void *)chat.request_json);
    return read;
}

static bool read_prompt(completion *c, const gnl_tokenizer *tokenizer, gnl_error *error) {
    const json_t *prompt = json_object_get(c->body, "prompt");
    if (json_is_string(prompt))
        return gnl_tokenize(tokenizer, json_string_value(prompt), json_string_length(prompt), 0, &c->tokens, error);
    c->tokens.ids = calloc(json_array_size(prompt) + 1, sizeof *c->tokens.ids);
    if (!c->tokens.ids)
        return FAIL_MEMORY(error);
    bool all_ids = json_is_array(prompt);
    for (size_t i = 0; all_ids && i < json_array_size(prompt); i++) {
        json_int_t id = json_integer_value(json_array_get(prompt, i));
        all_ids = json_is_integer(json_array_get(prompt, i)) && id >= 0 && id <= INT32_MAX;
        c->tokens.ids[c->tokens.count++] = (int32_t)id;
    }
    return all_ids || FAIL(error, GNL_ERROR_ARGUMENT, "\"prompt\" must be one string, or one list of token ids");
}

static bool read_request(completion *c, const gnl_model *model, const completion_desc *desc, gnl_error *error) {
    gnl_sampling defaults = model->info.sampling;
    defaults.seed = desc->random;
    if (!chat_request_parse(&c->body, desc->request_json, error))
        return false;
    if (!json_is_object(c->body))
        return FAIL(error, GNL_ERROR_ARGUMENT, "the request must be a JSON object");
    if (!parameters_read(&c->parameters, c->body, c->chat, defaults, error) ||
        !(c->chat ? read_messages(c, model->tokenizer, error) : read_prompt(c, model->tokenizer, error)))
        return false;
    c->token_capacity = c->prompt_length = c->tokens.count;

    char id[32];
    snprintf(id, sizeof id, "%s-%016" PRIx64, c->chat ? "chatcmpl" : "cmpl", desc->random);
    const char *chat_kind = c->parameters.stream ? "chat.completion.chunk" : "chat.completion";
    c->envelope = json_pack("{ss ss sI ss}", "id", id, "object", c->chat ? chat_kind : "text_completion", "created",
                            (json_int_t)desc->created, "model", desc->model_name);
    return c->envelope || FAIL(error, GNL_ERROR_ARGUMENT, "the model's name is not valid UTF-8; rename it");
}

completion *completion_create(const gnl_model *model, const completion_desc *desc, gnl_error *error) {
    completion *c = calloc(1, sizeof *c);
    if (!c) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    c->chat = desc->chat;
    c->start_time = c->first_token_time = c->last_token_time = desc->seconds;
    if (read_request(c, model, desc, error))
        return c;
    completion_free(c);
    return NULL;
}

void completion_free(completion *c) {
    if (!c)
        return;
    json_decref(c->body);
    json_decref(c->envelope);
    free(c->tokens.ids);
    text_free(&c->reply);
    text_free(&c->reasoning);
    free(c);
}

static size_t reply_length(const completion *c) {
    return c->tokens.count - c->prompt_length;
}

// Brings back what the lost session was holding: the part it was in, half a character, or the start of a stop string.
static bool restore_held_text(const completion *c, gnl_session *session, gnl_request request, gnl_error *error) {
    request.prompt_length = c->prompt_length;
    bool fine = reply_parts_begin(&session->parts, session->model->tokenizer, &request, error);
    for (size_t i = c->prompt_length; fine && i < c->tokens.count; i++)
        fine = reply_parts_add(&session->parts, &(gnl_piece){.token = c->tokens.ids[i]}, error);
    return fine;
}

bool completion_start(completion *c, gnl_session *session, gnl_error *error) {
    const parameters *asked = &c->parameters;
    const gnl_request request = {
        .prompt = c->tokens.ids,
        .prompt_length = c->tokens.count,
        .max_tokens = asked->max_tokens ? asked->max_tokens - (uint32_t)reply_length(c) : 0,
        .sampling = &asked->sampling,
        .stop = asked->stop,
        .stop_count = asked->stop_count,
        .ignore_end = asked->ignore_end,
        .raw_text = !c->chat,
    };
    if (!asked->cache_prompt)
        gnl_session_truncate(session, 0);
    if (!session_start(session, &request, error))
        return false;
    if (reply_length(c))
        return restore_held_text(c, session, request, error);
    c->cached_tokens = session->reused;
    return true;
}

// ---- The reply ----

static double per_second(size_t count, double seconds) {
    return seconds > 0 ? (double)count / seconds : 0;
}

static json_t *timings(const completion *c) {
    double prompt = c->first_token_time - c->start_time, reply = c->last_token_time - c->first_token_time;
    size_t computed = c->prompt_length - c->cached_tokens;
    return json_pack("{sI sf sf sI sf sf}", "prompt_n", (json_int_t)computed, "prompt_ms", prompt * 1000,
                     "prompt_per_second", per_second(computed, prompt), "predicted_n", (json_int_t)reply_length(c),
                     "predicted_ms", reply * 1000, "predicted_per_second",
                     per_second(MAX(reply_length(c), 1) - 1, reply));
}

static json_t *usage(const completion *c) {
    return json_pack("{sI sI sI s{sI}}", "prompt_tokens", (json_int_t)c->prompt_length, "completion_tokens",
                     (json_int_t)reply_length(c), "total_tokens", (json_int_t)c->tokens.count, "prompt_tokens_details",
                     "cached_tokens", (json_int_t)c->cached_tokens);
}

static json_t *choices(const completion *c, span words, span reasoning, gnl_finish finish) {
    const char *reason = finish == GNL_FINISH_LENGTH ? "length" : "stop";
    const char *chat_key = c->parameters.stream ? "delta" : "message";
    json_t *content = json_stringn(words.data, words.length);
    if (c->chat)
        content = json_pack("{ss* so}", "role", c->announced ? NULL : "assistant", "content", content);
    if (reasoning.length &&
        json_object_set_new(content, "reasoning_content", json_stringn(reasoning.data, reasoning.length))) {
        json_decref(content);
        return NULL;
    }
    return json_pack("[{si so sn ss?}]", "index", 0, c->chat ? chat_key : "text", content, "logprobs", "finish_reason",
                     finish == GNL_FINISH_NONE ? NULL : reason);
}

// Takes `list` over.
static bool emit(completion *c, json_t *list, bool with_usage, json_t *out, gnl_error *error) {
    json_t *message = json_copy(c->envelope);
    bool made = json_object_set_new(message, "choices", list) == 0 &&
                (!with_usage || json_object_set_new(message, "usage", usage(c)) == 0) &&
                json_object_set_new(message, "timings", timings(c)) == 0 && json_array_append(out, message) == 0;
    json_decref(message);
    c->announced = true;
    return made || FAIL_MEMORY(error);
}

static bool emit_blank(completion *c, gnl_finish finish, json_t *out, gnl_error *error) {
    return emit(c, choices(c, span_of(""), span_of(""), finish), false, out, error);
}

static bool take_piece(completion *c, const gnl_piece *piece, double seconds, json_t *out, gnl_error *error) {
    if (!ARRAY_RESERVE(c->tokens.ids, c->token_capacity, c->tokens.count + 1))
        return FAIL_MEMORY(error);
    c->first_token_time = reply_length(c) ? c->first_token_time : seconds;
    c->last_token_time = seconds;
    c->tokens.ids[c->tokens.count++] = piece->token;
    bool last = piece->finish != GNL_FINISH_NONE;
    span words = {piece->text, piece->length}, reasoning = {piece->reasoning, piece->reasoning_length};
    if (c->parameters.stream)
        return (!(words.length + reasoning.length) ||
                emit(c, choices(c, words, reasoning, GNL_FINISH_NONE), false, out, error)) &&
               (!last || emit_blank(c, piece->finish, out, error)) &&
               (!last || !c->parameters.include_usage || emit(c, json_array(), true, out, error));
    text_append(&c->reply, words.data, words.length);
    text_append(&c->reasoning, reasoning.data, reasoning.length);
    if (c->reply.failed || c->reasoning.failed)
        return FAIL_MEMORY(error);
    words = (span){text_string(&c->reply), c->reply.length};
    reasoning = (span){text_string(&c->reasoning), c->reasoning.length};
    return !last || emit(c, choices(c, words, reasoning, piece->finish), true, out, error);
}

bool completion_poll(completion *c, gnl_session *session, double seconds, json_t *out, bool *done, gnl_error *error) {
    *done = false;
    // A stream opens at once, so that the client knows its request was accepted.
    if (c->parameters.stream && !c->announced && !emit_blank(c, GNL_FINISH_NONE, out, error))
        return false;
    for (bool ready = true; ready && !*done;) {
        gnl_piece piece;
        if (!session_poll(session, &piece, &ready, error) || (ready && !take_piece(c, &piece, seconds, out, error)))
            return false;
        *done = ready && piece.finish != GNL_FINISH_NONE;
    }
    return true;
}
