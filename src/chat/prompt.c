// From a conversation to its prompt.
#include "chat/request.h"
#include "jinja/jinja.h"
#include "native/platform.h"
#include "tokenizer/tokenizer.h"

// Takes `content` over.
static bool render_with_content(const jinja_desc *desc, const json_t *messages, json_t *content, flagged_text *prompt) {
    bool filled = true;
    for (size_t i = 0; filled && i < json_array_size(messages); i++)
        filled = json_object_set(json_array_get(messages, i), "content", content) == 0;
    json_decref(content);
    return filled && jinja_render(desc, prompt, NULL);
}

static bool render_request(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_request *request,
                           flagged_text *prompt, gnl_error *error) {
    bool with_tools = json_is_array(json_object_get(request->variables, "tools"));
    jinja_desc desc = {
        .source = chat->chat_template ? span_of(chat->chat_template) : tokenizer_chat_template(tokenizer, with_tools),
        .variables = request->variables,
        .trusted = request->trusted,
        .now = chat->now ? chat->now : platform_local_time(),
    };
    if (!desc.source.length)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "%s; use --raw to send the text as it is, or give a template with --chat-template",
                    chat->chat_template ? "the chat template is empty" : "this model has no chat template");
    gnl_error first = {0};
    if (jinja_render(&desc, prompt, &first))
        return true;
    // Templates disagree on a message with no content: most want the key absent, some want none, some want a string.
    if (first.status == GNL_ERROR_ARGUMENT && json_array_size(request->silent) &&
        (render_with_content(&desc, request->silent, json_null(), prompt) ||
         render_with_content(&desc, request->silent, json_string(""), prompt)))
        return true;
    return FAIL(error, first.status, "%s", first.message);
}

static bool render_chat(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, flagged_text *prompt,
                        gnl_error *error) {
    if (!tokenizer || !chat)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a prompt needs a tokenizer and a chat; one of them is NULL");
    chat_request request;
    bool rendered =
        chat_request_read(&request, tokenizer, chat, error) && render_request(tokenizer, chat, &request, prompt, error);
    chat_request_free(&request);
    return rendered;
}

char *gnl_chat_text(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, size_t *length, gnl_error *error) {
    flagged_text prompt = {0};
    render_chat(tokenizer, chat, &prompt, error); // a failure leaves the prompt NULL
    text_free(&prompt.untrusted);
    if (length)
        *length = prompt.bytes.length;
    return prompt.bytes.data;
}

bool gnl_chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, gnl_tokens *tokens, gnl_error *error) {
    *tokens = (gnl_tokens){0};
    flagged_text prompt = {0};
    bool encoded = render_chat(tokenizer, chat, &prompt, error) &&
                   tokenizer_encode_prompt(tokenizer, (span){prompt.bytes.data, prompt.bytes.length},
                                           (const uint8_t *)prompt.untrusted.data, tokens, error);
    flagged_text_free(&prompt);
    return encoded;
}
