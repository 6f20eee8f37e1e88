#include "chat/openai/conversation.h"

#include "base/numbers.h"
#include "chat/json_values.h"
#include "chat/request.h"

static bool is_text(const json_t *content) {
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *part = json_array_get(content, i);
        if (!json_is_string(member(part, "text")) && !json_is_string(member(part, "refusal")))
            return false;
    }
    return !content || json_is_string(content) || json_is_array(content);
}

static bool check_content(const json_t *message, size_t index, gnl_error *error) {
    // A template would drop these without a word.
    static const char unread[][8] = {"images", "audio"};
    for (size_t i = 0; i < COUNT_OF(unread); i++) {
        const json_t *value = member(message, unread[i]);
        if (json_array_size(value) || json_object_size(value))
            return FAIL(error, GNL_ERROR_UNSUPPORTED, "messages[%zu].%s is not supported; give text in \"content\"",
                        index, unread[i]);
    }
    return is_text(member(message, "content")) ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "messages[%zu].content holds something other than text; give a string, or parts of type \"text\"",
                index);
}

bool conversation_tokens(json_t *body, const gnl_tokenizer *tokenizer, const completion_desc *desc, gnl_tokens *tokens,
                         text *prefill, api_error *error) {
    const json_t *messages = member(body, "messages");
    bool fine = true;
    for (size_t i = 0; fine && i < json_array_size(messages); i++)
        fine = check_content(json_array_get(messages, i), i, &error->cause);
    const chat_extras extras = {.parsed = body, .budget = desc->budget, .prefill = prefill};
    if (!fine ||
        !chat_tokens(tokenizer, &(gnl_chat_desc){.chat_template = desc->chat_template}, &extras, tokens, &error->cause))
        return api_error_blame(error, "messages", NULL);
    return tokens->count || REFUSE(error, "messages", GNL_ERROR_ARGUMENT,
                                   "the chat template made an empty prompt; give a message that has content");
}
