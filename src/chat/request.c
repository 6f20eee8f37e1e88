#include "chat/request.h"

#include "base/numbers.h"
#include "base/text.h"
#include "chat/json_values.h"
#include "tokenizer/tokenizer.h"

#define BAD_REQUEST(error, ...) FAIL(error, GNL_ERROR_ARGUMENT, __VA_ARGS__)

static bool put(json_t *object, const char *key, json_t *item, gnl_error *error) {
    return json_object_set(object, key, item) == 0 || FAIL_MEMORY(error);
}

bool chat_request_parse(json_t **body, const char *source, gnl_error *error) {
    size_t length = strlen(source);
    if (length > CHAT_MAX_REQUEST_BYTES)
        return FAIL(error, GNL_ERROR_LIMIT, "the chat request is over %d MiB; shorten the conversation",
                    CHAT_MAX_REQUEST_BYTES >> 20);
    size_t bom = strncmp(source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    *body = json_loadb(source + bom, length - bom, JSON_ALLOW_NUL, &problem);
    if (!*body && json_error_code(&problem) == json_error_numeric_overflow)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "the request has a number that does not fit 64 bits with a sign: %s (line %d, column %d); "
                    "give a smaller one, or write a schema's bound with an exponent, such as 1e19",
                    problem.text, problem.line, problem.column);
    return *body || BAD_REQUEST(error,
                                "the chat request is not valid JSON: %s (line %d, column %d); it must be UTF-8 "
                                "such as {\"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}]}",
                                problem.text, problem.line, problem.column);
}

static bool build_body(json_t **body, const gnl_chat_desc *chat, gnl_error *error) {
    *body = json_pack("{s:[]}", "messages");
    if (!*body)
        return FAIL_MEMORY(error);
    for (size_t i = 0; chat->messages && i < chat->message_count; i++) {
        json_t *message = json_pack("{s:s?,s:s?,s:s?}", "role", chat->messages[i].role, "content",
                                    chat->messages[i].content, "reasoning_content", chat->messages[i].reasoning);
        if (!message)
            return BAD_REQUEST(error, "messages[%zu] is not valid UTF-8; convert the text to UTF-8", i);
        if (json_array_append_new(member(*body, "messages"), message))
            return FAIL_MEMORY(error);
    }
    return true;
}

// Sets the member to a string that may be part of a control token. Equal strings are shared, to keep the list short.
static bool put_trusted(chat_request *request, json_t *object, const char *key, span spelling, gnl_error *error) {
    for (size_t i = 0; i < json_array_size(request->trusted); i++) {
        json_t *known = json_array_get(request->trusted, i);
        if (span_equal((span){json_string_value(known), json_string_length(known)}, spelling))
            return put(object, key, known, error);
    }
    json_t *string = json_stringn(spelling.data, spelling.length);
    if (!string)
        return FAIL(error, GNL_ERROR_FORMAT, "the model's %s is not valid UTF-8; download it again", key);
    return (json_array_append_new(request->trusted, string) == 0 || FAIL_MEMORY(error)) &&
           put(object, key, string, error);
}

// Templates build control tokens around a role, as in '<|' + role + '|>'. Any other role is the user's text.
static bool trust_role(chat_request *request, json_t *message, gnl_error *error) {
    static const char standard[][10] = {"system", "developer", "user", "assistant", "tool"};
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (member_is(message, "role", standard[i]))
            return put_trusted(request, message, "role", span_of(standard[i]), error);
    return true;
}

// OpenAI sends arguments as JSON in a string; templates expect the object. Anything else is passed on as it is.
static bool decode_arguments(const json_t *message, gnl_error *error) {
    const json_t *calls = member(message, "tool_calls");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i);
        json_t *function = member(call, "function") ? member(call, "function") : call;
        const json_t *arguments = member(function, "arguments");
        if (!json_is_string(arguments))
            continue;
        json_t *decoded = json_loadb(json_string_value(arguments), json_string_length(arguments), JSON_ALLOW_NUL, NULL);
        bool stored = !json_is_object(decoded) || put(function, "arguments", decoded, error);
        json_decref(decoded);
        if (!stored)
            return false;
    }
    return true;
}

// Templates read the reasoning under either of two names, whichever of three it was given under.
static bool alias_reasoning(json_t *message, gnl_error *error) {
    static const char names[][18] = {"reasoning_content", "thinking", "reasoning"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *reasoning = member(message, names[i]);
        if (reasoning)
            return (member(message, "thinking") || put(message, "thinking", reasoning, error)) &&
                   put(message, "reasoning_content", reasoning, error);
    }
    return true;
}

// Mistral's templates read neither name.
static bool move_reasoning_to_content(json_t *message, gnl_error *error) {
    json_t *reasoning = member(message, "reasoning_content"), *content = member(message, "content");
    if (!json_string_length(reasoning) || !json_is_string(content))
        return true;
    json_t *parts =
        json_pack("[{s:s,s:O},{s:s,s:O}]", "type", "thinking", "thinking", reasoning, "type", "text", "text", content);
    return json_object_set_new(message, "content", parts) == 0 || FAIL_MEMORY(error);
}

bool chat_is_text_parts(const json_t *content) {
    for (size_t i = 0; i < json_array_size(content); i++)
        if (!json_is_string(member(json_array_get(content, i), "text")))
            return false;
    return json_is_array(content);
}

// Parts are joined by newlines, as llama.cpp and vLLM join them.
static bool note_text_parts(chat_request *request, json_t *message, gnl_error *error) {
    json_t *parts = member(message, "content");
    if (!chat_is_text_parts(parts))
        return true;
    text joined = {0};
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = member(json_array_get(parts, i), "text");
        text_add(&joined, i ? "\n" : "");
        text_append(&joined, json_string_value(part), json_string_length(part));
    }
    json_t *forms = json_pack("[O,O,s%]", message, parts, text_string(&joined), joined.length);
    bool noted = json_array_append_new(request->parted, forms) == 0 && !joined.failed;
    text_free(&joined);
    return noted || FAIL_MEMORY(error);
}

static bool prepare_message(chat_request *request, json_t *message, size_t index, gnl_error *error) {
    if (!json_is_string(member(message, "role")))
        return BAD_REQUEST(error, "messages[%zu] has no role; give it one such as \"user\"", index);
    for (void *at = json_object_iter(message), *next = NULL; at; at = next) {
        next = json_object_iter_next(message, at);
        if (json_is_null(json_object_iter_value(at)))
            json_object_del(message, json_object_iter_key(at));
    }
    if (!member(message, "content") && json_array_append(request->silent, message))
        return FAIL_MEMORY(error);
    return trust_role(request, message, error) && note_text_parts(request, message, error) &&
           decode_arguments(message, error) && alias_reasoning(message, error) &&
           (!request->thinking_parts || move_reasoning_to_content(message, error));
}

static bool check_body(const json_t *body, gnl_error *error) {
    const json_t *tools = member(body, "tools");
    const json_t *generate = member(body, "add_generation_prompt");
    const json_t *extra = member(body, "chat_template_kwargs");
    if (!json_array_size(member(body, "messages")))
        return BAD_REQUEST(error, "the chat request has no messages; give \"messages\" a list of at least one");
    if (tools && !json_is_array(tools))
        return BAD_REQUEST(error, "\"tools\" in the chat request must be a list");
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (!json_is_object(json_array_get(tools, i)))
            return BAD_REQUEST(error, "tools[%zu] in the chat request must be an object", i);
    if (generate && !json_is_boolean(generate))
        return BAD_REQUEST(error, "\"add_generation_prompt\" in the chat request must be true or false");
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

static bool read_body(chat_request *request, const gnl_tokenizer *tokenizer, const json_t *body, gnl_thinking thinking,
                      gnl_error *error) {
    static const char tokens[][10] = {"bos_token", "eos_token", "unk_token", "pad_token"};
    json_t *messages = member(body, "messages");
    request->trusted = json_array();
    request->silent = json_array();
    request->parted = json_array();
    request->variables = json_pack("{s:O,s:O?,s:O?,s:b}", "messages", messages, "tools", member(body, "tools"),
                                   "documents", member(body, "documents"), "add_generation_prompt",
                                   !json_is_false(member(body, "add_generation_prompt")));
    if (!request->trusted || !request->silent || !request->parted || !request->variables)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        span spelling = tokenizer_role_spelling(tokenizer, tokens[i]);
        if (spelling.data && !put_trusted(request, request->variables, tokens[i], spelling, error))
            return false;
    }
    for (size_t i = 0; i < json_array_size(messages); i++)
        if (!prepare_message(request, json_array_get(messages, i), i, error))
            return false;
    json_t *extra = member(body, "chat_template_kwargs");
    return put_thinking(request->variables, body, thinking, error) &&
           (!extra || json_object_update(request->variables, extra) == 0 || FAIL_MEMORY(error));
}

bool chat_request_read(chat_request *request, const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, json_t *parsed,
                       gnl_error *error) {
    *request = (chat_request){0};
    if (chat->request_json && chat->message_count)
        return BAD_REQUEST(error, "a chat has both messages and request_json; give only one");
    const char *source = chat->chat_template ? chat->chat_template : tokenizer_chat_template(tokenizer, false).data;
    request->thinking_parts =
        source && strstr(source, "[THINK]") && strstr(source, "['thinking']") && !strstr(source, "reasoning_content");
    json_t *body = json_incref(parsed);
    bool read = (body || (chat->request_json ? chat_request_parse(&body, chat->request_json, error)
                                             : build_body(&body, chat, error))) &&
                check_body(body, error) && read_body(request, tokenizer, body, chat->thinking, error);
    json_decref(body);
    return read;
}

void chat_request_free(chat_request *request) {
    json_decref(request->variables);
    json_decref(request->trusted);
    json_decref(request->silent);
    json_decref(request->parted);
}
