#include "protocols/anthropic/anthropic.h"

#include "chat/messages.h"
#include "formats/file_names.h"

// ---- Content. `where` names its place in the request. ----

static bool add_content(translation *t, json_t *message, json_t *content, const char *where);

static bool refuse_block(translation *t, const char *where, const char *fault) {
    return REFUSE(t->error, "messages", GNL_ERROR_ARGUMENT, "%s has %s", where, fault);
}

static void add_member_text(translation *t, json_t *message, const json_t *block, const char *key) {
    if (json_is_string(member(block, key)))
        translation_add_text(t, message, json_incref(member(block, key)));
}

static bool add_picture(translation *t, json_t *message, const json_t *source, const char *where) {
    const char *data = json_string_value(member(source, "data"));
    if (!data && !json_is_string(member(source, "url")))
        return refuse_block(t, where, "an image with no data; give it a source of type \"base64\"");
    translation_add_picture(t, message,
                            data ? json_pack("s+", "data:;base64,", data) : json_incref(member(source, "url")), NULL);
    return true;
}

static bool add_document(translation *t, json_t *message, const json_t *block, const char *where) {
    const json_t *source = member(block, "source");
    if (!member_is(source, "type", "text") && !member_is(source, "type", "content"))
        return refuse_block(t, where, "a document that is a file; give its text, in a source of type \"text\"");
    add_member_text(t, message, block, "title");
    add_member_text(t, message, block, "context");
    return add_content(t, message, member(source, member_is(source, "type", "text") ? "data" : "content"), where);
}

static bool add_block(translation *t, json_t *message, const json_t *block, const char *where) {
    const char *type = json_string_value(member(block, "type"));
    if (!type)
        return refuse_block(t, where, "a block with no \"type\"; give it one such as \"text\"");
    if (strcmp(type, "image") == 0)
        return add_picture(t, message, member(block, "source"), where);
    if (strcmp(type, "document") == 0)
        return add_document(t, message, block, where);
    if (strcmp(type, "search_result") == 0) {
        add_member_text(t, message, block, "title");
        add_member_text(t, message, block, "source");
        return add_content(t, message, member(block, "content"), where);
    }
    const char *key = strcmp(type, "tool_reference") == 0 ? "tool_name" : "text";
    if (json_is_string(member(block, key)))
        add_member_text(t, message, block, key);
    else if (strcmp(type, "text") == 0)
        return refuse_block(t, where, "a text block with no \"text\"; give it a string");
    else if (name_is_listed(" tool_use tool_result thinking ", type))
        return refuse_block(t, where,
                            "a block that belongs to another role; thinking and tool_use are the "
                            "assistant's, and tool_result is the user's");
    else
        translation_ignore(t, "content", type); // such as what a hosted tool once did
    return true;
}

static bool check_content(translation *t, const json_t *content, const char *where) {
    return !content || json_is_string(content) || json_is_array(content) ||
           refuse_block(t, where, "content of another kind; give a string or a list of blocks");
}

static bool add_content(translation *t, json_t *message, json_t *content, const char *where) {
    if (json_is_string(content))
        translation_add_text(t, message, json_incref(content));
    for (size_t i = 0; i < json_array_size(content); i++)
        if (!add_block(t, message, json_array_get(content, i), where))
            return false;
    return check_content(t, content, where);
}

// ---- Messages ----

// Claude Code opens with a line for Anthropic's accounts. It changes between requests, which would spoil the cache.
static bool is_billing_line(const json_t *block) {
    const char *said = json_string_value(member(block, "text"));
    return said && name_starts_with(said, "x-anthropic-billing-header:") && !strchr(said, '\n');
}

static bool add_system(translation *t, json_t *system) {
    if (is_billing_line(json_array_get(system, 0)))
        json_array_remove(system, 0);
    if (!check_content(t, system, "\"system\""))
        return false;
    return !(json_string_length(system) || json_array_size(system)) ||
           add_content(t, translation_add_message(t, "system"), system, "\"system\"");
}

static bool add_result(translation *t, const json_t *block, const char *where) {
    if (!json_is_string(member(block, "tool_use_id")))
        return refuse_block(t, where, "a tool_result with no \"tool_use_id\"; give it that of its call");
    json_t *message = translation_add_message(t, "tool");
    translation_set(t, message, "tool_call_id", json_incref(member(block, "tool_use_id")));
    if (json_is_true(member(block, "is_error")))
        translation_add_text(t, message, json_string("Error:"));
    return add_content(t, message, member(block, "content"), where);
}

// Each result is a message of its own, and they come before what the user says.
static bool add_user_blocks(translation *t, const json_t *blocks, const char *where) {
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        if (member_is(block, "type", "tool_result") && !add_result(t, block, where))
            return false;
    }
    json_t *message = NULL;
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        if (member_is(block, "type", "tool_result"))
            continue;
        message = message ? message : translation_add_message(t, "user");
        if (!add_block(t, message, block, where))
            return false;
    }
    return true;
}

static bool add_assistant_block(translation *t, json_t *message, const json_t *block, const char *where) {
    if (member_is(block, "type", "thinking")) {
        translation_add_reasoning(t, message, member(block, "thinking"));
        return true;
    }
    if (!member_is(block, "type", "tool_use"))
        return add_block(t, message, block, where);
    if (!json_is_string(member(block, "id")) || !json_is_string(member(block, "name")))
        return refuse_block(t, where, "a tool_use with no \"id\" or no \"name\"; send it back as it came");
    translation_add_call(t, message, member(block, "id"), member(block, "name"), member(block, "input"));
    return true;
}

// Messages of the assistant that follow each other are one turn.
static bool add_message(translation *t, const json_t *given, size_t index) {
    char where[48];
    snprintf(where, sizeof where, "messages[%zu]", index);
    json_t *content = member(given, "content");
    if (has_role(given, "user") && json_array_size(content))
        return add_user_blocks(t, content, where);
    if (has_role(given, "user") || has_role(given, "system"))
        return add_content(t, translation_add_message(t, json_string_value(member(given, "role"))), content, where);
    if (!has_role(given, "assistant"))
        return refuse_block(t, where, "no role that this protocol knows; give it \"user\" or \"assistant\"");
    json_t *message = translation_last_reply(t) ? translation_last_reply(t) : translation_add_message(t, "assistant");
    for (size_t i = 0; i < json_array_size(content); i++)
        if (!add_assistant_block(t, message, json_array_get(content, i), where))
            return false;
    return json_is_array(content) || add_content(t, message, content, where);
}

static bool add_messages(translation *t, const json_t *messages) {
    for (size_t i = 0; i < json_array_size(messages); i++)
        if (!add_message(t, json_array_get(messages, i), i))
            return false;
    return json_array_size(messages) ||
           REFUSE(t->error, "messages", GNL_ERROR_ARGUMENT, "\"messages\" must be a list of at least one message");
}

// ---- Tools and settings ----

// Those with a type of their own are Anthropic's: it hosts them, or only its models know their arguments.
static bool add_tools(translation *t, const json_t *tools) {
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *given = json_array_get(tools, i);
        const char *type = json_string_value(member(given, "type"));
        if (type && strcmp(type, "custom") != 0 && strcmp(type, "function") != 0)
            translation_ignore(t, "tools", type);
        else if (json_is_string(member(given, "name")) && json_is_object(member(given, "input_schema")))
            translation_add_tool(t, member(given, "name"), member(given, "input_schema"), given);
        else
            return REFUSE(t->error, "tools", GNL_ERROR_ARGUMENT,
                          "tools[%zu] needs a \"name\", and a JSON schema as its \"input_schema\"", i);
    }
    return !tools || json_is_array(tools) || REFUSE(t->error, "tools", GNL_ERROR_ARGUMENT, "\"tools\" must be a list");
}

static bool set_tool_choice(translation *t, const json_t *chosen) {
    json_t *respelled = NULL;
    if (!chosen)
        return true;
    if (member_is(chosen, "type", "auto") || member_is(chosen, "type", "none"))
        respelled = json_incref(member(chosen, "type"));
    else if (member_is(chosen, "type", "any"))
        respelled = json_string("required");
    else if (member_is(chosen, "type", "tool"))
        respelled = json_pack("{ss s{sO?}}", "type", "function", "function", "name", member(chosen, "name"));
    else
        return REFUSE(t->error, "tool_choice", GNL_ERROR_ARGUMENT,
                      "\"tool_choice\" must be an object whose \"type\" is \"auto\", \"any\", \"tool\" or \"none\"");
    translation_set(t, t->body, "tool_choice", respelled);
    if (json_is_true(member(chosen, "disable_parallel_tool_use")))
        translation_set(t, t->body, "parallel_tool_calls", json_false());
    return true;
}

static bool set_thinking(translation *t, const json_t *thinking, json_t *effort, bool *thinks) {
    if (thinking && !json_is_string(member(thinking, "type")))
        return REFUSE(t->error, "thinking", GNL_ERROR_ARGUMENT,
                      "\"thinking\" must be an object whose \"type\" is \"enabled\", \"adaptive\" or \"disabled\"");
    *thinks = thinking && !member_is(thinking, "type", "disabled");
    translation_set(t, t->body, "thinking", json_boolean(*thinks));
    if (*thinks)
        translation_set_effort(t, effort);
    if (member(thinking, "budget_tokens"))
        translation_ignore(t, "thinking", "budget_tokens");
    return true;
}

static bool set_format(translation *t, const json_t *format) {
    if (!format)
        return true;
    if (!member_is(format, "type", "json_schema") || !member(format, "schema"))
        return REFUSE(t->error, "output_config", GNL_ERROR_ARGUMENT,
                      "\"output_config.format\" must be {\"type\": \"json_schema\", \"schema\": ...}");
    translation_set(t, t->body, "response_format",
                    json_pack("{ss s{sO sb}}", "type", "json_schema", "json_schema", "schema", member(format, "schema"),
                              "strict", true));
    return true;
}

bool anthropic_translate(translation *t, bool *thinks) {
    static const member_name names[] = {{"stop", "stop_sequences"}, {"reasoning_effort", "output_config.effort"}, {0}};
    t->names = names;
    t->schema_name = "output_config.format.schema";
    const json_t *config = translation_take(t, "output_config"), *format = translation_take(t, "output_format");
    json_t *user = member(member(t->body, "metadata"), "user_id");
    if (user)
        translation_set(t, t->body, "user", json_incref(user));
    translation_drop(t, " cache_control inference_geo speed ");
    return add_system(t, translation_take(t, "system")) && add_messages(t, translation_take(t, "messages")) &&
           add_tools(t, translation_take(t, "tools")) && set_tool_choice(t, translation_take(t, "tool_choice")) &&
           set_thinking(t, translation_take(t, "thinking"), member(config, "effort"), thinks) &&
           set_format(t, member(config, "format") ? member(config, "format") : format);
}
