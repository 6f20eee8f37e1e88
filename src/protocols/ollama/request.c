#include "protocols/ollama/ollama.h"

#include "base/numbers.h"
#include "chat/messages.h"
#include "engine/calls/tools.h"
#include "formats/file_names.h"

static bool add_said(translation *t, json_t *message, json_t *content, const json_t *images) {
    if (content && !json_is_string(content))
        return REFUSE(t->error, "messages", GNL_ERROR_ARGUMENT,
                      "\"content\", \"prompt\" and \"system\" must be strings; pictures go in \"images\"");
    bool are_strings = !images || json_is_array(images);
    for (size_t i = 0; are_strings && i < json_array_size(images); i++) {
        const char *image = json_string_value(json_array_get(images, i));
        are_strings = image != NULL;
        if (image) // base64 has no colon, so that is an address already
            translation_add_picture(t, message, json_pack("s+", strchr(image, ':') ? "" : "data:;base64,", image),
                                    NULL);
    }
    if (content)
        translation_add_text(t, message, json_incref(content));
    return are_strings ||
           REFUSE(t->error, "images", GNL_ERROR_ARGUMENT, "\"images\" must be a list of pictures in base64");
}

// Clients need not send the ids of calls, but some templates need them. `open_calls` has those without a result.
static bool add_calls(translation *t, json_t *message, const json_t *calls, size_t index, json_t *open_calls) {
    bool named = !calls || json_is_array(calls);
    for (size_t i = 0; named && i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i), *function = member(call, "function");
        named = json_is_string(member(function, "name"));
        json_t *id = json_string_length(member(call, "id")) ? json_incref(member(call, "id"))
                                                            : json_sprintf("call_%u_%u", (unsigned)index, (unsigned)i);
        if (named)
            translation_append(t, open_calls,
                               json_incref(translation_add_call(t, message, id, member(function, "name"),
                                                                member(function, "arguments"))));
        json_decref(id);
    }
    return named || REFUSE(t->error, "messages", GNL_ERROR_ARGUMENT,
                           "messages[%zu].tool_calls must be a list such as "
                           "[{\"function\": {\"name\": ..., \"arguments\": {...}}}]",
                           index);
}

// A result belongs to the first open call that has its id, or else its tool's name, or else to the first of all.
static void pair_result(translation *t, json_t *message, const json_t *given, json_t *open_calls) {
    json_t *id = member(given, "tool_call_id"), *name = member(given, member(given, "name") ? "name" : "tool_name");
    size_t found = 0;
    for (size_t i = MIN(json_array_size(open_calls), TOOLS_MAX); i-- > 0;) {
        json_t *call = json_array_get(open_calls, i);
        if (json_equal(member(call, "id"), id)) {
            found = i;
            break;
        }
        found = json_equal(member(function_of(call), "name"), name) ? i : found;
    }
    json_t *call = json_array_get(open_calls, found);
    if (call || json_string_length(id))
        translation_set(t, message, "tool_call_id", json_incref(call ? member(call, "id") : id));
    if (json_string_length(name))
        translation_set(t, message, "name", json_incref(name));
    json_array_remove(open_calls, found);
}

static bool add_message(translation *t, const json_t *given, size_t index, json_t *open_calls) {
    const char *role = json_string_value(member(given, "role"));
    if (!role)
        return REFUSE(t->error, "messages", GNL_ERROR_ARGUMENT,
                      "messages[%zu] has no role; give it one such as \"user\"", index);
    json_t *message = translation_add_message(t, role);
    if (name_matches(role, "tool"))
        pair_result(t, message, given, open_calls);
    if (name_matches(role, "assistant"))
        json_array_clear(open_calls);
    translation_add_reasoning(t, message, member(given, "thinking"));
    return add_said(t, message, member(given, "content"), member(given, "images")) &&
           add_calls(t, message, member(given, "tool_calls"), index, open_calls);
}

// Apps send these with every request, and their users cannot leave them out. So they are not refused.
static void pass_over_samplers(translation *t, json_t *options) {
    static const struct {
        const char *name;
        double in_effect;
    } fixed[] = {{"mirostat", 0}, {"typical_p", 1}, {"repeat_last_n", 64}};
    const json_t *window = member(options, "repeat_last_n");
    if (json_is_number(window) && json_number_value(window) == 0) {
        translation_set(t, options, "repeat_penalty", json_integer(1));
        json_object_del(options, "repeat_last_n");
    }
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        const json_t *value = member(options, fixed[i].name);
        if (value && json_number_value(value) != fixed[i].in_effect)
            translation_ignore(t, "options", fixed[i].name);
        json_object_del(options, fixed[i].name);
    }
}

// openai/ knows Ollama's "options", "format" and "think" as other spellings of its own.
static bool set_settings(translation *t) {
    static const member_name names[] = {
        {"max_tokens", "num_predict"}, {"response_format", "format"}, {"reasoning_effort", "think"}, {0}};
    t->names = names;
    t->schema_name = "format";
    json_t *options = member(t->body, "options"), *format = member(t->body, "format");
    if (options && !json_is_object(options))
        return REFUSE(t->error, "options", GNL_ERROR_ARGUMENT, "\"options\" must be an object");
    if (!json_is_object(format) && format && !member_is(t->body, "format", "json") && !member_is(t->body, "format", ""))
        return REFUSE(t->error, "format", GNL_ERROR_ARGUMENT, "\"format\" must be \"json\" or a JSON schema");
    if (format && !json_object_size(format))
        translation_set(t, t->body, "format", member_is(t->body, "format", "") ? json_null() : json_string("json"));
    // -2 is "until the context is full", and Ollama takes any other number below 1 for no limit.
    if (json_is_number(member(options, "num_predict")) && json_number_value(member(options, "num_predict")) < 1)
        json_object_del(options, "num_predict");
    pass_over_samplers(t, options);
    if (json_is_string(member(t->body, "think")))
        translation_set_effort(t, translation_take(t, "think"));
    if (!member(t->body, "stream"))
        translation_set(t, t->body, "stream", json_true());
    translation_drop(t, " keep_alive ");
    return true;
}

bool ollama_translate_chat(translation *t) {
    const json_t *messages = translation_take(t, "messages"), *tools = member(t->body, "tools");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        json_t *given = json_array_get(tools, i);
        if (json_is_object(given) && !json_string_length(member(given, "type")))
            translation_set(t, given, "type", json_string("function"));
    }
    json_t *open_calls = json_array();
    bool fine = !messages || json_is_array(messages) ||
                REFUSE(t->error, "messages", GNL_ERROR_ARGUMENT, "\"messages\" must be a list");
    for (size_t i = 0; fine && i < json_array_size(messages); i++)
        fine = add_message(t, json_array_get(messages, i), i, open_calls);
    json_decref(open_calls);
    return fine && set_settings(t);
}

static bool check_generate(translation *t) {
    if (json_string_length(translation_take(t, "template")))
        return REFUSE(t->error, "template", GNL_ERROR_UNSUPPORTED,
                      "\"template\" is not supported; leave it out, or write the whole prompt and set \"raw\"");
    if (json_array_size(translation_take(t, "context")))
        return REFUSE(t->error, "context", GNL_ERROR_UNSUPPORTED,
                      "\"context\" is not supported; send the conversation to /api/chat");
    if (member(t->original, "prompt") && !json_is_string(member(t->original, "prompt")))
        return REFUSE(t->error, "prompt", GNL_ERROR_ARGUMENT, "\"prompt\" must be a string");
    if (member(t->body, "tools"))
        return REFUSE(t->error, "tools", GNL_ERROR_UNSUPPORTED, "\"tools\" needs a conversation; send it to /api/chat");
    return true;
}

// Without a template there is no switch for thinking, and logprobs are asked for by their number.
static bool set_raw(translation *t, const json_t *system, const json_t *images) {
    bool logprobs = false;
    uint32_t top = 0;
    if (json_string_length(system) || json_array_size(images))
        return REFUSE(t->error, "raw", GNL_ERROR_ARGUMENT,
                      "with \"raw\" the prompt is all that the model gets; leave out \"system\" and \"images\"");
    if (!member_flag(t->body, "logprobs", &logprobs, t->error) ||
        !member_count(t->body, "top_logprobs", 0, GNL_MAX_TOP_LOGPROBS, &top, t->error))
        return false;
    translation_drop(t, " top_logprobs ");
    translation_set(t, t->body, "logprobs", logprobs ? json_integer(top) : json_false());
    t->is_raw = true;
    return true;
}

bool ollama_translate_generate(translation *t) {
    bool is_raw = false;
    if (!member_flag(t->body, "raw", &is_raw, t->error) || !check_generate(t) || !set_settings(t))
        return false;
    translation_drop(t, " raw ");
    json_t *system = translation_take(t, "system"), *images = translation_take(t, "images");
    if (!json_string_length(member(t->body, "prompt")))
        return true;
    if (is_raw)
        return set_raw(t, system, images);
    return (!system || member_is(t->original, "system", "") ||
            add_said(t, translation_add_message(t, "system"), system, NULL)) &&
           add_said(t, translation_add_message(t, "user"), translation_take(t, "prompt"), images);
}
