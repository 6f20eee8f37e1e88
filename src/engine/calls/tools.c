#include "engine/calls/tools.h"

#include "base/json_values.h"
#include "chat/request_json.h"

#include <stdio.h>
#include <stdlib.h>

const tool *tools_find(const tool_set *tools, const char *name) {
    for (size_t i = 0; name && i < tools->count; i++)
        if (strcmp(tools->items[i].name, name) == 0)
            return &tools->items[i];
    return NULL;
}

const json_t *tool_argument_schema(const tool *callee, span name) {
    const json_t *declared = json_object_getn(member(callee->schema, "properties"), name.data, name.length);
    return declared ? declared : member(callee->schema, "additionalProperties");
}

// The others end a name in most forms.
static bool is_name_byte(char byte) {
    return (uint8_t)byte > ' ' && !strchr("\"\\<>[]{}", byte);
}

static bool is_tool_name(const json_t *name) {
    size_t length = json_string_length(name);
    for (size_t i = 0; i < length; i++)
        if (!is_name_byte(json_string_value(name)[i]))
            return false;
    return length && length <= TOOLS_MAX_NAME_BYTES;
}

// Takes `value` over.
static bool set_default(json_t *object, const char *key, json_t *value) {
    bool set = member(object, key) || json_object_set(object, key, value) == 0;
    json_decref(value);
    return set;
}

static bool add_tool(tool_set *tools, const json_t *item, size_t index, api_error *error) {
    json_t *function = member(item, "function");
    const char *name = json_string_value(member(function, "name"));
    if (!member_is(item, "type", "function") || !json_is_object(function))
        return REFUSE(error, "tools", GNL_ERROR_UNSUPPORTED,
                      "\"tools\" supports only functions; write tools[%zu] as "
                      "{\"type\": \"function\", \"function\": {\"name\": ..., \"parameters\": ...}}",
                      index);
    if (!is_tool_name(member(function, "name")) || tools_find(tools, name))
        return REFUSE(error, "tools", GNL_ERROR_ARGUMENT,
                      "tools[%zu].function needs a \"name\" that no other tool has, of at most %d bytes and without "
                      "white space, brackets, quotes or backslashes",
                      index, TOOLS_MAX_NAME_BYTES);
    // A function without "parameters" takes none.
    if (!set_default(function, "description", json_string("")) ||
        !set_default(function, "parameters",
                     json_pack("{ss s{} sb}", "type", "object", "properties", "additionalProperties", false)))
        return FAIL_MEMORY(&error->cause);
    tool *added = &tools->items[tools->count++];
    *added = (tool){.name = name, .schema = member(function, "parameters"), .index = index};
    if (!json_is_object(added->schema) || !json_is_string(member(function, "description")))
        return REFUSE(error, "tools", GNL_ERROR_ARGUMENT,
                      "in tools[%zu].function, \"parameters\" must be a JSON schema and \"description\" a string",
                      index);
    const json_t *strict = member(function, "strict");
    added->strict = json_is_true(strict);
    return !strict || json_is_boolean(strict) ||
           REFUSE(error, "strict", GNL_ERROR_ARGUMENT, "\"strict\" must be true or false");
}

static bool keep_only(tool_set *tools, const char *const *names, size_t count, api_error *error) {
    bool named[TOOLS_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = names[i];
        const tool *found = tools_find(tools, name);
        if (!found)
            return REFUSE(error, "tool_choice", GNL_ERROR_ARGUMENT,
                          "\"tool_choice\" names the function \"%.80s\", which \"tools\" lacks; name one of those",
                          name ? name : "");
        named[found->index] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < tools->count; i++)
        if (named[i])
            tools->items[kept++] = tools->items[i];
    tools->count = kept;
    return true;
}

bool tools_read(tool_set *tools, json_t *conversation, const gnl_reply_desc *asked, const template_probe *probe,
                api_error *error) {
    json_t *list = member(conversation, "tools");
    size_t count = json_array_size(list);
    *tools = (tool_set){.list = json_incref(list),
                        .required = asked->tool_choice == GNL_TOOLS_REQUIRED,
                        .parallel = !asked->single_call};
    if (list && !json_is_array(list))
        return REFUSE(error, "tools", GNL_ERROR_ARGUMENT, "\"tools\" must be a list");
    if (count > TOOLS_MAX)
        return REFUSE(error, "tools", GNL_ERROR_LIMIT, "\"tools\" has %zu tools; give at most %d", count, TOOLS_MAX);
    tools->items = calloc(count + 1, sizeof *tools->items);
    if (!tools->items)
        return FAIL_MEMORY(&error->cause);
    for (size_t i = 0; i < count; i++)
        if (!add_tool(tools, json_array_get(list, i), i, error))
            return false;
    if (asked->tool_choice == GNL_TOOLS_NONE)
        tools->count = 0;
    else if (asked->allowed_tools && !keep_only(tools, asked->allowed_tools, asked->allowed_tool_count, error))
        return false;
    if (!tools->count && tools->required)
        return REFUSE(error, "tool_choice", GNL_ERROR_ARGUMENT,
                      "\"tool_choice\" requires a call, but there are no tools; give \"tools\"");
    if (!count) {
        json_object_del(conversation, "tools");
        return true;
    }
    // Even if none can be called, the form tells which token must not come.
    if (!offer_plan(&tools->offer, probe, &error->cause))
        return false;
    if (!tools->count)
        return probe_hide_tools(probe, conversation) || FAIL_MEMORY(&error->cause);
    return offer_apply(&tools->offer, probe, conversation, &error->cause) || api_error_blame(error, "messages", NULL);
}

void tools_free(tool_set *tools) {
    json_decref(tools->list);
    free(tools->items);
    arena_free(&tools->offer.form.memory);
}

static bool list_tool(json_t *list, const gnl_tool *given, size_t index, gnl_error *error) {
    char name[48];
    snprintf(name, sizeof name, "tools[%zu].parameters", index);
    json_t *schema = NULL;
    if (given->parameters && !chat_schema_parse(&schema, given->parameters, name, error))
        return false;
    json_t *item =
        json_pack("{ss s{ss* ss* so* so*}}", "type", "function", "function", "name", given->name, "description",
                  given->description, "parameters", schema, "strict", given->strict ? json_true() : NULL);
    if (!item)
        return FAIL(error, GNL_ERROR_ARGUMENT, "tools[%zu] is not valid UTF-8; convert the text to UTF-8", index);
    return json_array_append_new(list, item) == 0 || FAIL_MEMORY(error);
}

json_t *tools_list(const gnl_reply_desc *asked, api_error *error) {
    json_t *list = json_array();
    bool fine = list || FAIL_MEMORY(&error->cause);
    for (size_t i = 0; fine && i < asked->tool_count; i++)
        fine = list_tool(list, &asked->tools[i], i, &error->cause);
    if (!fine)
        json_decref(list);
    return fine ? list : NULL;
}
