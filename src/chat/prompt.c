// From a conversation to its prompt.
#include "chat/request.h"
#include "jinja/jinja.h"
#include "platform/platform.h"
#include "tokenizer/tokenizer.h"

// Takes `content` over.
static bool render_with_content(const jinja_desc *desc, const json_t *messages, json_t *content, flagged_text *prompt) {
    bool filled = true;
    for (size_t i = 0; filled && i < json_array_size(messages); i++)
        filled = json_object_set(json_array_get(messages, i), "content", content) == 0;
    json_decref(content);
    return filled && jinja_render(desc, prompt, NULL);
}

static bool render_messages(const jinja_desc *desc, const chat_request *request, flagged_text *prompt,
                            gnl_error *error) {
    for (size_t i = 0; i < json_array_size(request->silent); i++)
        json_object_del(json_array_get(request->silent, i), "content");
    gnl_error first = {0};
    if (jinja_render(desc, prompt, &first))
        return true;
    // Templates disagree on a message with no content: most want the key absent, some want none, some want a string.
    if (first.status == GNL_ERROR_ARGUMENT && json_array_size(request->silent) &&
        (render_with_content(desc, request->silent, json_null(), prompt) ||
         render_with_content(desc, request->silent, json_string(""), prompt)))
        return true;
    return FAIL(error, first.status, "%s", first.message);
}

typedef enum parts_form { AS_GIVEN, AS_STRING, AS_ONE_PART } parts_form;

static bool render_parts_as(parts_form form, const jinja_desc *desc, const chat_request *request, flagged_text *prompt,
                            gnl_error *error) {
    for (size_t i = 0; i < json_array_size(request->parted); i++) {
        const json_t *forms = json_array_get(request->parted, i);
        json_t *content = json_array_get(forms, form == AS_GIVEN ? 1 : 2);
        content =
            form == AS_ONE_PART ? json_pack("[{s:s,s:O}]", "type", "text", "text", content) : json_incref(content);
        if (json_object_set_new(json_array_get(forms, 0), "content", content))
            return FAIL_MEMORY(error);
    }
    return render_messages(desc, request, prompt, error);
}

// A template written for strings prints a list of parts, drops it or fails. One that reads parts gives the same prompt
// for a string as for one part that holds it, or takes no strings at all.
static bool render_parts(const jinja_desc *desc, const chat_request *request, flagged_text *prompt, gnl_error *error) {
    flagged_text trial = {0};
    bool takes_strings = render_parts_as(AS_STRING, desc, request, prompt, error);
    bool reads_parts = render_parts_as(AS_ONE_PART, desc, request, &trial, NULL) &&
                       (!takes_strings || span_equal((span){trial.bytes.data, trial.bytes.length},
                                                     (span){prompt->bytes.data, prompt->bytes.length}));
    flagged_text_free(&trial);
    if (!reads_parts)
        return takes_strings;
    flagged_text_free(prompt);
    return render_parts_as(AS_GIVEN, desc, request, prompt, error);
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
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "%s; send the text as a plain prompt, or give another chat template",
                    chat->chat_template ? "the chat template is empty" : "this model has no chat template");
    return json_array_size(request->parted) ? render_parts(&desc, request, prompt, error)
                                            : render_messages(&desc, request, prompt, error);
}

static bool render_chat(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, json_t *parsed, flagged_text *prompt,
                        gnl_error *error) {
    if (!tokenizer || !chat)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a prompt needs a tokenizer and a chat; one of them is NULL");
    chat_request request;
    bool rendered = chat_request_read(&request, tokenizer, chat, parsed, error) &&
                    render_request(tokenizer, chat, &request, prompt, error);
    chat_request_free(&request);
    return rendered;
}

char *gnl_chat_text(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, size_t *length, gnl_error *error) {
    flagged_text prompt = {0};
    render_chat(tokenizer, chat, NULL, &prompt, error); // a failure leaves the prompt NULL
    text_free(&prompt.untrusted);
    if (length)
        *length = prompt.bytes.length;
    return prompt.bytes.data;
}

bool chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, json_t *parsed, gnl_tokens *tokens,
                 gnl_error *error) {
    *tokens = (gnl_tokens){0};
    flagged_text prompt = {0};
    bool encoded = render_chat(tokenizer, chat, parsed, &prompt, error) &&
                   tokenizer_encode_prompt(tokenizer, (span){prompt.bytes.data, prompt.bytes.length},
                                           (const uint8_t *)prompt.untrusted.data, tokens, error);
    flagged_text_free(&prompt);
    return encoded;
}

bool gnl_chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, gnl_tokens *tokens, gnl_error *error) {
    if (!tokens)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_chat_tokens was given NULL; pass a place for the tokens");
    return chat_tokens(tokenizer, chat, NULL, tokens, error);
}
