// From a conversation to its prompt.
#include "chat/history.h"
#include "chat/messages.h"
#include "chat/request.h"
#include "platform/platform.h"
#include "tokenizer/tokenizer.h"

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
                            .continued = request->continued};
    if (!request->continued)
        return history_render(&history, prompt, error);
    text unwanted = {0};
    bool rendered = render_continued(&history, prompt, extras->prefill ? extras->prefill : &unwanted, error);
    text_free(&unwanted);
    return rendered;
}

bool chat_render(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                 flagged_text *prompt, gnl_error *error) {
    if (!tokenizer || !chat)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a prompt needs a tokenizer and a chat; one of them is NULL");
    chat_request request;
    bool rendered = chat_request_read(&request, tokenizer, chat, extras->parsed, error) &&
                    render_request(&request, chat->now, extras, prompt, error);
    chat_request_free(&request);
    return rendered;
}

char *gnl_chat_text(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, size_t *length, gnl_error *error) {
    flagged_text prompt = {0};
    chat_render(tokenizer, chat, &(chat_extras){0}, &prompt, error); // a failure leaves the prompt NULL
    text_free(&prompt.untrusted);
    if (length)
        *length = prompt.bytes.length;
    return prompt.bytes.data;
}

bool chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                 gnl_tokens *tokens, gnl_error *error) {
    *tokens = (gnl_tokens){0};
    flagged_text prompt = {0};
    bool encoded = chat_render(tokenizer, chat, extras, &prompt, error) &&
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
