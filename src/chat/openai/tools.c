#include "chat/openai/tools.h"

#include "chat/openai/members.h"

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
    // To OpenAI, a function without "parameters" takes none.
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
    return member_flag(function, "strict", &added->strict, error);
}

// `list` holds items such as {"type": "function", "function": {"name": "f"}}.
static bool keep_only(tool_set *tools, const json_t *list, api_error *error) {
    bool named[TOOLS_MAX] = {0};
    if (json_array_size(list) > TOOLS_MAX)
        return REFUSE(error, "tool_choice", GNL_ERROR_LIMIT, "\"tool_choice\" may name at most %d tools", TOOLS_MAX);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(member(member(json_array_get(list, i), "function"), "name"));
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

static bool read_choice(tool_set *tools, const json_t *body, api_error *error) {
    json_t *choice = member(body, "tool_choice");
    const json_t *allowed = member(choice, "allowed_tools");
    tools->required = member_is(body, "tool_choice", "required") || member_is(allowed, "mode", "required");
    if (member_is(body, "tool_choice", "none")) {
        tools->count = 0;
        return true;
    }
    if (member_is(choice, "type", "function")) {
        tools->required = true;
        tools->parallel = false;
        json_t *list = json_pack("[O]", choice);
        bool kept = list ? keep_only(tools, list, error) : FAIL_MEMORY(&error->cause);
        json_decref(list);
        return kept;
    }
    if (json_is_array(member(allowed, "tools")) && (tools->required || member_is(allowed, "mode", "auto")))
        return keep_only(tools, member(allowed, "tools"), error);
    return !choice || member_is(body, "tool_choice", "auto") || member_is(body, "tool_choice", "required") ||
           REFUSE(error, "tool_choice", GNL_ERROR_ARGUMENT,
                  "\"tool_choice\" must be \"none\", \"auto\", \"required\", or "
                  "{\"type\": \"function\", \"function\": {\"name\": ...}}");
}

bool tools_read(tool_set *tools, json_t *body, const call_format *format, api_error *error) {
    const json_t *list = member(body, "tools");
    size_t count = json_array_size(list);
    *tools = (tool_set){.format = count ? format : NULL, .parallel = true};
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
    if (!member_flag(body, "parallel_tool_calls", &tools->parallel, error) || !read_choice(tools, body, error))
        return false;
    if (!tools->count) {
        // Hermes has a template apart for tools and their results, which needs a list.
        if (tools->format && tools->format->style == CALLS_HERMES)
            json_array_clear(member(body, "tools"));
        else
            json_object_del(body, "tools");
        return !tools->required || REFUSE(error, "tool_choice", GNL_ERROR_ARGUMENT,
                                          "\"tool_choice\" requires a call, but there are no tools; give \"tools\"");
    }
    return tools->format ||
           REFUSE(error, "tools", GNL_ERROR_UNSUPPORTED,
                  "this model's chat template has no form of tool calls that gunnel knows; leave \"tools\" out, or use "
                  "a Qwen, Hermes, Llama 3, Mistral, Gemma 4 or gpt-oss model");
}
