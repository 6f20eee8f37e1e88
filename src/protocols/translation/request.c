#include "protocols/translation/request.h"

#include "base/numbers.h"
#include "chat/messages.h"
#include "engine/reply.h"
#include "protocols/openai/completion.h"

bool translation_begin(translation *t, const protocol_desc *desc, api_error *error) {
    *t = (translation){.messages = json_array(), .tools = json_array(), .error = error};
    if (!members_parse(&t->original, desc->request_json, error))
        return false;
    t->body = json_copy(t->original);
    return (t->body && t->messages && t->tools) || FAIL_MEMORY(&error->cause);
}

void translation_free(translation *t) {
    json_decref(t->body);
    json_decref(t->original);
    json_decref(t->messages);
    json_decref(t->tools);
}

// ---- Members ----

json_t *translation_take(translation *t, const char *name) {
    json_object_del(t->body, name);
    return member(t->original, name);
}

void translation_drop(translation *t, const char *names) {
    for (names++; *names; names += strcspn(names, " ") + 1)
        json_object_deln(t->body, names, strcspn(names, " "));
}

void translation_ignore(translation *t, const char *group, const char *kind) {
    text name = {0};
    text_printf(&name, "%s.%s", group, kind);
    translation_set(t, t->body, name.failed ? NULL : name.data, json_true());
    text_free(&name);
}

void translation_set(translation *t, json_t *object, const char *key, json_t *value) {
    t->out_of_memory |= json_object_set_new(object, key, value) != 0;
}

void translation_append(translation *t, json_t *list, json_t *value) {
    t->out_of_memory |= json_array_append_new(list, value) != 0;
}

// ---- Messages and tools ----

static json_t *last_of(const json_t *list) {
    return json_array_get(list, json_array_size(list) - 1);
}

static json_t *list_in(translation *t, json_t *message, const char *key) {
    if (!json_is_array(member(message, key)))
        translation_set(t, message, key, json_array());
    return member(message, key);
}

json_t *translation_add_message(translation *t, const char *role) {
    translation_append(t, t->messages, json_pack("{ss ss}", "role", role, "content", ""));
    return t->out_of_memory ? NULL : last_of(t->messages);
}

json_t *translation_last_reply(const translation *t) {
    json_t *last = last_of(t->messages);
    return member_is(last, "role", "assistant") ? last : NULL;
}

static json_t *text_part(json_t *string) {
    return json_pack("{ss so}", "type", "text", "text", string);
}

// A lone text stays a string, as a client of OpenAI's chat would send it.
static json_t *parts_of(translation *t, json_t *message) {
    json_t *content = member(message, "content");
    if (json_string_length(content))
        translation_set(t, message, "content", json_pack("[o]", text_part(json_incref(content))));
    return list_in(t, message, "content");
}

void translation_add_text(translation *t, json_t *message, json_t *string) {
    if (string && !json_string_length(string))
        json_decref(string);
    else if (member_is(message, "content", ""))
        translation_set(t, message, "content", string);
    else
        translation_append(t, parts_of(t, message), text_part(string));
}

void translation_add_picture(translation *t, json_t *message, json_t *address, json_t *detail) {
    translation_append(t, parts_of(t, message),
                       json_pack("{ss s{so sO*}}", "type", "image_url", "image_url", "url", address, "detail", detail));
}

void translation_add_reasoning(translation *t, json_t *message, const json_t *string) {
    if (json_string_length(string))
        translation_append(t, list_in(t, message, "reasoning_content"), text_part(json_incref((json_t *)string)));
}

json_t *translation_add_call(translation *t, json_t *message, json_t *id, json_t *name, json_t *arguments) {
    json_t *calls = list_in(t, message, "tool_calls");
    translation_append(t, calls,
                       json_pack("{sO* ss s{sO sO*}}", "id", id, "type", "function", "function", "name", name,
                                 "arguments", arguments));
    return last_of(calls);
}

void translation_add_tool(translation *t, json_t *name, json_t *parameters, const json_t *described) {
    json_t *strict = member(described, "strict");
    translation_append(t, t->tools,
                       json_pack("{ss s{sO? sO* sO* sO*}}", "type", "function", "function", "name", name, "description",
                                 member(described, "description"), "parameters", parameters, "strict",
                                 json_is_false(strict) ? NULL : strict));
}

void translation_set_effort(translation *t, json_t *effort) {
    static const char *const nearest[][2] = {{"minimal", "low"}, {"xhigh", "high"}, {"max", "high"}};
    if (effort)
        translation_set(t, t->body, "reasoning_effort", json_incref(effort));
    for (size_t i = 0; i < COUNT_OF(nearest); i++)
        if (span_is(string_span(effort), nearest[i][0]))
            translation_set(t, t->body, "reasoning_effort", json_string(nearest[i][1]));
}

// ---- Handing over ----

// It was gathered as parts, since joining them one by one would take quadratic time.
static void join_reasoning(translation *t, json_t *message) {
    const json_t *parts = member(message, "reasoning_content");
    if (!json_is_array(parts))
        return;
    text joined = {0};
    content_append(&joined, parts);
    translation_set(t, message, "reasoning_content",
                    joined.failed ? NULL : json_stringn(text_string(&joined), joined.length));
    text_free(&joined);
}

static void rename_in_error(api_error *error, const member_name *name) {
    char quoted[sizeof error->param + 2];
    snprintf(quoted, sizeof quoted, "\"%s\"", name->in_chat);
    const char *message = error->cause.message, *found = strstr(message, quoted);
    if (found)
        error_set(&error->cause, error->cause.status, "%.*s\"%s\"%s", (int)(found - message), message, name->own,
                  found + strlen(quoted));
    if (strcmp(error->param, name->in_chat) == 0)
        api_error_blame(error, name->own, error->code);
}

bool translation_prepare(translation *t, protocol_request *request, gnl_engine *engine, const protocol_desc *desc) {
    for (size_t i = 0; i < json_array_size(t->messages); i++)
        join_reasoning(t, json_array_get(t->messages, i));
    if (!t->is_raw)
        translation_set(t, t->body, "messages", json_incref(t->messages));
    if (json_array_size(t->tools))
        translation_set(t, t->body, "tools", json_incref(t->tools));
    if (t->out_of_memory)
        return FAIL_MEMORY(&t->error->cause);
    const completion_body body = {t->body, !t->is_raw, t->schema_name, t->only_counts};
    if (completion_prepare(request, engine, &body, desc, t->error))
        return request->reply->choice_count == 1 || REFUSE(t->error, "n", GNL_ERROR_UNSUPPORTED,
                                                           "this protocol has one reply to a request; leave \"n\" out");
    for (const member_name *name = t->names; name && name->own; name++)
        rename_in_error(t->error, name);
    return false;
}

bool translation_count(translation *t, protocol_request *request, gnl_engine *engine, const protocol_desc *desc,
                       size_t *tokens) {
    t->only_counts = true;
    bool fine = translation_prepare(t, request, engine, desc);
    protocol_release(request);
    *tokens = request->usage.prompt_tokens;
    return fine;
}
