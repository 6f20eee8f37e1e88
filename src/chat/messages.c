#include "chat/messages.h"

#include "base/json_text.h"
#include "base/numbers.h"
#include "chat/request_json.h"

const char *const standard_roles[] = {"system", "developer", "user", "assistant", "tool", NULL};

bool has_standard_role(const json_t *message) {
    for (const char *const *role = standard_roles; *role; role++)
        if (has_role(message, *role))
            return true;
    return false;
}

bool has_content(const json_t *message) {
    const json_t *content = member(message, "content");
    if (!is_text_parts(content))
        return json_is_string(content) ? json_string_length(content) > 0 : content != NULL;
    for (size_t i = 0; i < json_array_size(content); i++)
        if (json_string_length(member(json_array_get(content, i), "text")))
            return true;
    return false;
}

bool is_text_parts(const json_t *content) {
    for (size_t i = 0; i < json_array_size(content); i++)
        if (!json_is_string(member(json_array_get(content, i), "text")))
            return false;
    return json_is_array(content);
}

void content_append_json(text *out, const json_t *value) {
    json_append_with(out, value, 0);
}

// Parts are joined as llama.cpp and vLLM join them.
void content_append(text *out, const json_t *content) {
    if (json_is_string(content)) {
        text_append(out, json_string_value(content), json_string_length(content));
    } else if (is_text_parts(content)) {
        for (size_t i = 0; i < json_array_size(content); i++) {
            text_add(out, i ? "\n" : "");
            content_append(out, member(json_array_get(content, i), "text"));
        }
    } else if (content) {
        content_append_json(out, content);
    }
}

call_id call_id_from(span bytes, bool is_short) {
    call_id id = {"call_"};
    uint64_t hash = span_hash(bytes);
    for (size_t at = is_short ? 0 : 5; at < (is_short ? SHORT_ID_LENGTH : 16); at++, hash /= 62)
        id.text[at] = CALL_ID_DIGITS[hash % 62];
    return id;
}

bool is_short_id(span id) {
    return id.length == SHORT_ID_LENGTH && strspn(id.data, CALL_ID_DIGITS) == id.length;
}

// ---- Normalizing. These return false when memory ran out. ----

// Takes `value` over.
static bool put(json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) == 0;
}

static void drop_nulls(json_t *message) {
    for (void *at = json_object_iter(message), *next = NULL; at; at = next) {
        next = json_object_iter_next(message, at);
        if (json_is_null(json_object_iter_value(at)))
            json_object_del(message, json_object_iter_key(at));
    }
}

static bool equals_in_any_case(span given, const char *lower) {
    size_t same = 0;
    while (same < given.length && lower[same] && (given.data[same] | ' ') == lower[same])
        same++;
    return same == given.length && !lower[same];
}

// "developer" is OpenAI's newer name for "system". Many templates would print it, for a model that never saw it.
static bool normalize_role(json_t *message, bool knows_developer) {
    span given = string_span(member(message, "role"));
    if (!knows_developer && equals_in_any_case(given, "developer"))
        return put(message, "role", json_string("system"));
    for (const char *const *role = standard_roles; *role; role++)
        if (equals_in_any_case(given, *role))
            return span_is(given, *role) || put(message, "role", json_string(*role));
    return true;
}

// The form from before tools. It had no ids, and a result belongs to the latest call.
static bool convert_function_call(json_t *message, size_t index, size_t *latest_call) {
    json_t *function = member(message, "function_call");
    if (has_role(message, "function"))
        return put(message, "role", json_string("tool")) &&
               put(message, "tool_call_id", json_sprintf("call_%u", (unsigned)*latest_call));
    if (!json_object_size(function) || has_calls(message))
        return true;
    *latest_call = index;
    json_t *id = json_sprintf("call_%u", (unsigned)index);
    return put(message, "tool_calls", json_pack("[{so ss sO}]", "id", id, "type", "function", "function", function)) &&
           json_object_del(message, "function_call") == 0;
}

// What an assistant said in refusing is text like any other.
static bool convert_refusals(json_t *message) {
    json_t *parts = member(message, "content"), *refusal = member(message, "refusal");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *said = member(json_array_get(parts, i), "refusal");
        if (json_is_string(said) && json_array_set_new(parts, i, json_pack("{ss sO}", "type", "text", "text", said)))
            return false;
    }
    if (!json_string_length(refusal))
        return true;
    if (json_is_array(parts))
        return json_array_append_new(parts, json_pack("{ss sO}", "type", "text", "text", refusal)) == 0;
    if (!has_content(message))
        return put(message, "content", json_incref(refusal));
    return put(message, "content",
               json_pack("[{ss sO} {ss sO}]", "type", "text", "text", parts, "type", "text", "text", refusal));
}

// OpenAI sends arguments as JSON in a string; templates expect the object. Anything else is passed on as it is.
static bool normalize_call(json_t *call) {
    const json_t *custom = member(call, "custom");
    if (custom && !member(call, "function"))
        return put(call, "type", json_string("function")) &&
               put(call, "function",
                   json_pack("{sO? s{sO?}}", "name", member(custom, "name"), "arguments", "input",
                             member(custom, "input")));
    json_t *function = function_of(call);
    const json_t *arguments = member(function, "arguments");
    if (!arguments || member_is(function, "arguments", ""))
        return put(function, "arguments", json_object());
    json_t *decoded = json_is_string(arguments) ? chat_arguments_parse(string_span(arguments)) : NULL;
    return !decoded || put(function, "arguments", decoded);
}

// Of its three names, only the first is kept.
static bool normalize_reasoning(json_t *message) {
    static const char names[][18] = {"reasoning_content", "thinking", "reasoning"};
    json_t *reasoning = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *given = member(message, names[i]);
        if (!json_is_string(given))
            continue;
        if (!json_string_length(reasoning)) {
            json_decref(reasoning);
            reasoning = json_incref(given);
        }
        json_object_del(message, names[i]);
    }
    return !reasoning || put(message, names[0], reasoning);
}

static bool check_message(const json_t *message, size_t index, gnl_error *error) {
    const json_t *calls = member(message, "tool_calls");
    if (!json_is_string(member(message, "role")))
        return FAIL(error, GNL_ERROR_ARGUMENT, "messages[%zu] has no role; give it one such as \"user\"", index);
    bool listed = !calls || json_is_array(calls);
    for (size_t i = 0; i < json_array_size(calls); i++)
        listed &= json_is_object(json_array_get(calls, i));
    return listed || FAIL(error, GNL_ERROR_ARGUMENT, "messages[%zu].tool_calls must be a list of objects", index);
}

bool messages_normalize(json_t *messages, const char *source, gnl_error *error) {
    bool knows_developer = strstr(source, "developer") != NULL;
    size_t latest_call = 0;
    for (size_t i = 0; i < json_array_size(messages); i++) {
        json_t *message = json_array_get(messages, i);
        if (!check_message(message, i, error))
            return false;
        drop_nulls(message);
        bool fine = normalize_role(message, knows_developer) && convert_function_call(message, i, &latest_call) &&
                    convert_refusals(message) && normalize_reasoning(message);
        const json_t *calls = member(message, "tool_calls");
        for (size_t k = 0; fine && k < json_array_size(calls); k++)
            fine = normalize_call(json_array_get(calls, k));
        if (!has_calls(message))
            json_object_del(message, "tool_calls"); // templates take the mere key for a call
        if (!fine)
            return FAIL_MEMORY(error);
    }
    return true;
}
