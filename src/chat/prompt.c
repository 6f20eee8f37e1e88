// From a conversation to its prompt.
#include "chat/history.h"
#include "chat/messages.h"
#include "chat/request.h"
#include "chat/tools/offer.h"
#include "platform/platform.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>

// Follows the text to be continued, and shows where the prompt ends. Its space shows whether the template trims.
static const char end_mark[] = "50926417380 ";

static bool append_end_mark(json_t *message, const char *key) {
    json_t *parts = member(message, key);
    if (json_is_array(parts))
        return append_end_mark(json_array_get(parts, json_array_size(parts) - 1), "text");
    span said = string_span(parts);
    return json_object_set_new(message, key, json_pack("s%+", said.data, said.length, end_mark)) == 0;
}

static void trim_end(text *bytes) {
    while (bytes->length && bytes->data[bytes->length - 1] && strchr(" \t\r\n", bytes->data[bytes->length - 1]))
        text_truncate(bytes, bytes->length - 1);
}

// False if the mark is not there.
static bool cut_at_end_mark(flagged_text *prompt, text *prefill) {
    size_t length = sizeof end_mark - 2, end = prompt->bytes.length;
    while (end >= length && memcmp(prompt->bytes.data + end - length, end_mark, length) != 0)
        end--;
    if (end < length)
        return false;
    bool trims = prompt->bytes.data[end] != ' ';
    text_truncate(&prompt->bytes, end - length);
    if (trims) {
        trim_end(&prompt->bytes);
        trim_end(prefill);
    }
    return true;
}

// Ends the prompt within the last message: in its content, or if it has only reasoning so far, in that.
static bool render_continued(history_desc *history, flagged_text *prompt, text *prefill, gnl_error *error) {
    size_t last = json_array_size(history->messages) - 1;
    json_t *message = json_array_get(history->messages, last);
    bool answers = has_content(message);
    if (answers || json_string_length(member(message, "reasoning_content"))) {
        content_append(prefill, answers ? member(message, "content") : NULL);
        if (prefill->failed || !append_end_mark(message, answers ? "content" : "reasoning_content"))
            return FAIL_MEMORY(error);
        if (!history_render(history, prompt, error))
            return false;
        if (cut_at_end_mark(prompt, prefill))
            return true;
        flagged_text_free(prompt);
    }
    if (answers)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the chat template leaves out the end of the last message, so that cannot be continued; set "
                    "\"continue_final_message\" to false");
    // There is nothing to continue, so the reply takes the message's place.
    if (last)
        json_array_remove(history->messages, last);
    history->continued = false;
    return (json_object_set(history->jinja.variables, "add_generation_prompt", json_true()) == 0 ||
            FAIL_MEMORY(error)) &&
           history_render(history, prompt, error);
}

static bool render_request(const chat_request *request, int64_t now, const chat_extras *extras, flagged_text *prompt,
                           gnl_error *error) {
    history_desc history = {.jinja = {.source = span_of(request->source),
                                      .variables = request->variables,
                                      .trusted = request->trusted,
                                      .now = now ? now : platform_local_time(),
                                      .cancelled = extras->budget.cancelled},
                            .messages = request->messages,
                            .selective = request->selective,
                            .continued = request->continued,
                            .keeps_calls = extras->keeps_calls};
    if (!request->continued)
        return history_render(&history, prompt, error);
    text unwanted = {0};
    bool rendered = render_continued(&history, prompt, extras->prefill ? extras->prefill : &unwanted, error);
    text_free(&unwanted);
    return rendered;
}

// Of a marker that begins here and ends at a fence, or 0. A template may have cut one fence of a pair away.
static size_t fenced_length(const gnl_tokenizer *tokenizer, const char *at, const char *fence) {
    char spelling[128];
    snprintf(spelling, sizeof spelling, "%.127s", at);
    char *end = strstr(spelling, fence);
    if (!end)
        return 0;
    *end = 0;
    return tokenizer_is_marker(tokenizer, tokenizer_find(tokenizer, spelling)) ? strlen(spelling) : 0;
}

static void remove_fences(const gnl_tokenizer *tokenizer, flagged_text *prompt, const char *fence) {
    size_t length = strlen(fence), kept = 0, trusted_end = 0;
    for (size_t at = 0; at < prompt->bytes.length; at++) {
        if (strncmp(prompt->bytes.data + at, fence, length) == 0) {
            if (!trusted_end || at != trusted_end)
                trusted_end = at + length + fenced_length(tokenizer, prompt->bytes.data + at + length, fence);
            at += length - 1;
        } else {
            prompt->bytes.data[kept] = prompt->bytes.data[at];
            prompt->untrusted.data[kept++] = (char)(at >= trusted_end && prompt->untrusted.data[at]);
        }
    }
    text_truncate(&prompt->bytes, kept);
    text_truncate(&prompt->untrusted, kept);
}

bool chat_render(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                 flagged_text *prompt, gnl_error *error) {
    if (!tokenizer || !chat)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a prompt needs a tokenizer and a chat; one of them is NULL");
    chat_request request;
    bool rendered = chat_request_read(&request, tokenizer, chat, extras->parsed, error) &&
                    render_request(&request, chat->now, extras, prompt, error);
    chat_request_free(&request);
    if (rendered && extras->fence && *extras->fence)
        remove_fences(tokenizer, prompt, extras->fence);
    return rendered;
}

// For a template that fails on the request's tools, the prompt that an engine would make.
static bool render_with_offer(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, flagged_text *prompt) {
    json_t *body = NULL;
    tool_offer offer = {0};
    bool fine = tokenizer && chat && chat->request_json && chat_request_parse(&body, chat->request_json, NULL) &&
                json_array_size(member(body, "tools"));
    const template_probe probe = {tokenizer, fine ? chat->chat_template : NULL, .body = body};
    fine = fine && offer_plan(&offer, &probe, NULL) && !offer.listed && offer_apply(&offer, &probe, body, NULL) &&
           chat_render(tokenizer, chat, &(chat_extras){.parsed = body, .fence = offer.fence}, prompt, NULL);
    arena_free(&offer.form.memory);
    json_decref(body);
    return fine;
}

static bool render_any(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                       flagged_text *prompt, gnl_error *error) {
    gnl_error problem = {0};
    return chat_render(tokenizer, chat, extras, prompt, &problem) ||
           (!extras->parsed && problem.status == GNL_ERROR_ARGUMENT && render_with_offer(tokenizer, chat, prompt)) ||
           FAIL(error, problem.status, "%s", problem.message);
}

char *gnl_chat_text(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, size_t *length, gnl_error *error) {
    flagged_text prompt = {0};
    render_any(tokenizer, chat, &(chat_extras){0}, &prompt, error); // a failure leaves the prompt NULL
    text_free(&prompt.untrusted);
    if (length)
        *length = prompt.bytes.length;
    return prompt.bytes.data;
}

bool chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                 gnl_tokens *tokens, gnl_error *error) {
    *tokens = (gnl_tokens){0};
    flagged_text prompt = {0};
    bool encoded = render_any(tokenizer, chat, extras, &prompt, error) &&
                   tokenizer_encode_prompt(tokenizer, (span){prompt.bytes.data, prompt.bytes.length},
                                           (const uint8_t *)prompt.untrusted.data, extras->budget, tokens, error);
    flagged_text_free(&prompt);
    return encoded;
}

bool gnl_chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, gnl_tokens *tokens, gnl_error *error) {
    if (!tokens)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_chat_tokens was given NULL; pass a place for the tokens");
    return chat_tokens(tokenizer, chat, &(chat_extras){0}, tokens, error);
}
