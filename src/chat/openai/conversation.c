#include "chat/openai/conversation.h"

#include "base/numbers.h"
#include "chat/openai/call_format.h"
#include "chat/openai/members.h"
#include "chat/request.h"
#include "tokenizer/tokenizer.h"

static bool put_string(json_t *object, const char *key, const char *string, gnl_error *error) {
    return json_object_set_new(object, key, json_string(string)) == 0 || FAIL_MEMORY(error);
}

// An id from another model is replaced, in the call and in its result alike.
static bool fit_id(json_t *object, const char *key, const call_format *format, gnl_error *error) {
    span bytes = string_span(member(object, key));
    if (!format || !format->short_ids || !bytes.data ||
        (bytes.length == 9 && strspn(bytes.data, CALL_ID_DIGITS) == bytes.length))
        return true;
    return put_string(object, key, call_id_from(format, bytes).text, error);
}

// gpt-oss can write both before a call, but its template takes only one.
static bool join_preamble(json_t *message, gnl_error *error) {
    const char *content = json_string_value(member(message, "content"));
    const char *reasoning = json_string_value(member(message, "reasoning_content"));
    if (!content || !*content || !reasoning || !*reasoning)
        return true;
    return (json_object_set_new(message, "reasoning_content", json_sprintf("%s\n\n%s", reasoning, content)) == 0 ||
            FAIL_MEMORY(error)) &&
           put_string(message, "content", "", error);
}

static bool fit_calls(json_t *message, size_t index, const call_format *format, gnl_error *error) {
    const json_t *calls = member(message, "tool_calls");
    if (calls && !json_is_array(calls))
        return FAIL(error, GNL_ERROR_ARGUMENT, "messages[%zu].tool_calls must be a list", index);
    if (!json_array_size(calls)) {
        json_object_del(message, "tool_calls"); // templates take the mere key for a call
        return true;
    }
    if (format && format->single && json_array_size(calls) > 1)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "messages[%zu] has several tool calls, and this model's template takes one in a turn; "
                    "give each call a message of its own, followed by its result",
                    index);
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i), *function = member(call, "function");
        if (!fit_id(call, "id", format, error) ||
            (member_is(function, "arguments", "") && !put_string(function, "arguments", "{}", error)))
            return false;
    }
    return !format || format->style != CALLS_HARMONY || join_preamble(message, error);
}

static bool check_content(const json_t *message, size_t index, gnl_error *error) {
    // A template would drop these without a word.
    static const char unread[][14] = {"images", "audio", "function_call"};
    for (size_t i = 0; i < COUNT_OF(unread); i++) {
        const json_t *value = member(message, unread[i]);
        if (json_array_size(value) || json_object_size(value))
            return FAIL(error, GNL_ERROR_UNSUPPORTED,
                        "messages[%zu].%s is not supported; give text in \"content\", and calls in \"tool_calls\"",
                        index, unread[i]);
    }
    const json_t *content = member(message, "content");
    return !content || json_is_string(content) || chat_is_text_parts(content) ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "messages[%zu].content holds something other than text; give a string, or parts of type \"text\"",
                index);
}

static bool fit_messages(const json_t *body, const gnl_tokenizer *tokenizer, const char *chat_template,
                         gnl_error *error) {
    const json_t *messages = member(body, "messages");
    const call_format *format = call_format_of(tokenizer, chat_template);
    const char *source =
        chat_template ? chat_template : tokenizer_chat_template(tokenizer, member(body, "tools") != NULL).data;
    // "developer" is OpenAI's newer name for "system". A template that does not know it may drop the message.
    bool knows_developer = source && strstr(source, "developer");
    for (size_t i = 0; i < json_array_size(messages); i++) {
        json_t *message = json_array_get(messages, i);
        bool rename = !knows_developer && member_is(message, "role", "developer");
        if (!check_content(message, i, error) || !fit_calls(message, i, format, error) ||
            !fit_id(message, "tool_call_id", format, error) ||
            (rename && !put_string(message, "role", "system", error)))
            return false;
    }
    return true;
}

bool conversation_tokens(json_t *body, const gnl_tokenizer *tokenizer, const char *chat_template, gnl_tokens *tokens,
                         api_error *error) {
    if (!fit_messages(body, tokenizer, chat_template, &error->cause) ||
        !chat_tokens(tokenizer, &(gnl_chat_desc){.chat_template = chat_template}, body, tokens, &error->cause))
        return api_error_blame(error, "messages", NULL);
    return tokens->count || REFUSE(error, "messages", GNL_ERROR_ARGUMENT,
                                   "the chat template made an empty prompt; give a message that has content");
}
