#include "chat/request.h"

#include "base/numbers.h"
#include "chat/messages.h"
#include "tokenizer/tokenizer.h"

#define BAD_REQUEST(error, ...) FAIL(error, GNL_ERROR_ARGUMENT, __VA_ARGS__)

// NULL when a text is not UTF-8.
static json_t *message_json(const gnl_message *given) {
    json_t *calls = given->calls && given->call_count ? json_array() : NULL;
    bool fine = true;
    for (const gnl_call *call = given->calls; calls && call < given->calls + given->call_count; call++)
        fine &= json_array_append_new(calls, json_pack("{ss* ss s{ss? ss}}", "id", call->id, "type", "function",
                                                       "function", "name", call->name, "arguments",
                                                       call->arguments ? call->arguments : "{}")) == 0;
    json_t *message =
        fine ? json_pack("{ss? ss? ss? sO* ss*}", "role", given->role, "content", given->content, "reasoning_content",
                         given->reasoning, "tool_calls", calls, "tool_call_id", given->call_id)
             : NULL;
    json_decref(calls);
    return message;
}

bool chat_body_build(json_t **body, const gnl_message *messages, size_t count, gnl_error *error) {
    *body = json_pack("{s:[]}", "messages");
    if (!*body)
        return FAIL_MEMORY(error);
    for (size_t i = 0; messages && i < count; i++) {
        json_t *message = message_json(&messages[i]);
        if (!message)
            return BAD_REQUEST(error, "messages[%zu] is not valid UTF-8; convert the text to UTF-8", i);
        if (json_array_append_new(member(*body, "messages"), message))
            return FAIL_MEMORY(error);
    }
    return true;
}

static bool trust_spellings(chat_request *request, const gnl_tokenizer *tokenizer, gnl_error *error) {
    static const char tokens[][10] = {"bos_token", "eos_token", "unk_token", "pad_token"};
    for (const char *const *role = standard_roles; *role; role++)
        if (json_array_append_new(request->trusted, json_string(*role)))
            return FAIL_MEMORY(error);
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        span spelling = tokenizer_role_spelling(tokenizer, tokens[i]);
        if (!spelling.data)
            continue;
        json_t *string = json_stringn(spelling.data, spelling.length);
        if (!string)
            return FAIL(error, GNL_ERROR_FORMAT, "the model's %s is not valid UTF-8; download it again", tokens[i]);
        if (json_array_append_new(request->trusted, string) || json_object_set(request->variables, tokens[i], string))
            return FAIL_MEMORY(error);
    }
    return true;
}

static bool check_body(const json_t *body, gnl_error *error) {
    const json_t *tools = member(body, "tools");
    static const char *const flags[] = {"add_generation_prompt", "continue_final_message"};
    const json_t *extra = member(body, "chat_template_kwargs");
    if (!json_array_size(member(body, "messages")))
        return BAD_REQUEST(error, "the chat request has no messages; give \"messages\" a list of at least one");
    if (tools && !json_is_array(tools))
        return BAD_REQUEST(error, "\"tools\" in the chat request must be a list");
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (!json_is_object(json_array_get(tools, i)))
            return BAD_REQUEST(error, "tools[%zu] in the chat request must be an object", i);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (member(body, flags[i]) && !json_is_boolean(member(body, flags[i])))
            return BAD_REQUEST(error, "\"%s\" in the chat request must be true or false", flags[i]);
    if (extra && (!json_is_object(extra) || json_object_get(extra, "messages")))
        return BAD_REQUEST(error, "\"chat_template_kwargs\" must be an object, and cannot replace the messages");
    return true;
}

// Most templates have a switch. gpt-oss has only an effort, whose least is "low".
static bool put_thinking(json_t *variables, const json_t *body, gnl_thinking thinking, gnl_error *error) {
    json_t *effort = member(body, "reasoning_effort");
    if (effort && !json_is_string(effort))
        return BAD_REQUEST(error, "\"reasoning_effort\" must be a string, such as \"none\", \"low\" or \"high\"");
    if (!effort && thinking == GNL_THINKING_DEFAULT)
        return true;
    bool on = effort ? strcmp(json_string_value(effort), "none") != 0 : thinking == GNL_THINKING_ON;
    json_t *chosen =
        json_pack("{s:b,s:s*}", "enable_thinking", on, "reasoning_effort", on ? json_string_value(effort) : "low");
    return json_object_update_new(variables, chosen) == 0 || FAIL_MEMORY(error);
}

static bool looks_like_name(const char *source) {
    static const char in_names[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./\r\n";
    return !source[strspn(source, in_names)];
}

static bool choose_template(chat_request *request, const gnl_tokenizer *tokenizer, const char *given, bool with_tools,
                            gnl_error *error) {
    const char *source = request->source = given ? given : tokenizer_chat_template(tokenizer, with_tools).data;
    if (!source && tokenizer_is_from_ollama(tokenizer))
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "this file is Ollama's, and holds no chat template; use the same model from Hugging Face, as "
                    "hf:owner/repo, or give the model's Jinja template with --chat-template");
    if (!source || !*source)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "%s; send the text as a plain prompt, or give another chat template",
                    given ? "the chat template is empty" : "this model has no chat template");
    request->selective = given && !strstr(given, "endfor");
    // llama.cpp has templates built in, and some files only name one. A caller may mean any other fixed prompt.
    return strstr(source, "{{") || strstr(source, "{%") || (given && !looks_like_name(given)) ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "the chat template is only the words \"%.60s\", and no Jinja source; send the text as a plain prompt, "
                "or "
                "give the model's Jinja template with --chat-template",
                source);
}

// A last message of the assistant is the start of its reply, unless the request says how the prompt ends.
static bool choose_ending(chat_request *request, const json_t *body, gnl_error *error) {
    const json_t *last = json_array_get(request->messages, json_array_size(request->messages) - 1);
    const json_t *content = member(last, "content"), *asked = member(body, "continue_final_message");
    bool can = has_role(last, "assistant") && !has_calls(last) &&
               (!content || json_is_string(content) || is_text_parts(content));
    request->continued = asked ? json_is_true(asked) : can && !member(body, "add_generation_prompt");
    return can || !request->continued ||
           BAD_REQUEST(error, "\"continue_final_message\" needs a last message of the assistant, with text and no tool "
                              "calls; add one, or leave it out");
}

static bool read_body(chat_request *request, const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat,
                      const json_t *body, gnl_error *error) {
    json_t *extra = member(body, "chat_template_kwargs");
    request->messages = json_incref(member(body, "messages"));
    if (!choose_template(request, tokenizer, chat->chat_template, member(body, "tools") != NULL, error) ||
        !messages_normalize(request->messages, request->source, error) || !choose_ending(request, body, error))
        return false;
    request->trusted = json_array();
    request->variables = json_pack("{s:O?,s:O?,s:b}", "tools", member(body, "tools"), "documents",
                                   member(body, "documents"), "add_generation_prompt",
                                   !request->continued && !json_is_false(member(body, "add_generation_prompt")));
    return trust_spellings(request, tokenizer, error) &&
           put_thinking(request->variables, body, chat->thinking, error) &&
           ((request->variables && (!extra || json_object_update(request->variables, extra) == 0)) ||
            FAIL_MEMORY(error));
}

bool chat_request_read(chat_request *request, const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, json_t *parsed,
                       gnl_error *error) {
    *request = (chat_request){0};
    if (chat->request_json && chat->message_count)
        return BAD_REQUEST(error, "a chat has both messages and request_json; give only one");
    for (size_t i = 0; !parsed && chat->messages && i < chat->message_count; i++)
        if (chat->messages[i].picture_count)
            return BAD_REQUEST(
                error,
                "messages[%zu] has pictures, which no text or tokens can hold; give the messages to gnl_reply_start",
                i);
    json_t *body = json_incref(parsed);
    bool read = (body || (chat->request_json ? chat_request_parse(&body, chat->request_json, error)
                                             : chat_body_build(&body, chat->messages, chat->message_count, error))) &&
                check_body(body, error) && read_body(request, tokenizer, chat, body, error);
    json_decref(body);
    return read;
}

void chat_request_free(chat_request *request) {
    json_decref(request->messages);
    json_decref(request->variables);
    json_decref(request->trusted);
}
