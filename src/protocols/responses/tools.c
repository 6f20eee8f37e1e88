#include "engine/calls/tools.h"
#include "protocols/responses/responses.h"

json_t *response_tool_name(const json_t *namespace, const json_t *named) {
    json_t *name = member(named, "name");
    if (!json_string_length(namespace) || !json_is_string(name))
        return json_incref(name);
    return json_pack("s++", json_string_value(namespace), "__", json_string_value(name));
}

static void add_paragraph(text *to, const char *opening, const json_t *string) {
    if (json_string_length(string))
        text_printf(to, "%s%s%s", to->length ? "\n\n" : "", opening, json_string_value(string));
}

// Templates know only functions. So the model reads of a namespace, and of a custom tool's grammar, in a description.
static json_t *describe(translation *t, const json_t *given, const json_t *introduction) {
    const json_t *definition = member(member(given, "format"), "definition");
    text said = {0};
    add_paragraph(&said, "", introduction);
    add_paragraph(&said, "", member(given, "description"));
    add_paragraph(&said, "The input must follow this grammar:\n", definition);
    if (definition)
        translation_ignore(t, "tools", "format");
    json_t *described = json_pack("{ss sO*}", "description", text_string(&said), "strict", member(given, "strict"));
    t->out_of_memory |= said.failed || !described;
    text_free(&said);
    return described;
}

static bool add_tool(response *r, translation *t, const json_t *given, const json_t *namespace, bool is_first) {
    bool is_custom = member_is(given, "type", "custom");
    if (!json_is_string(member(given, "name")) || (!is_custom && !member_is(given, "type", "function")))
        return REFUSE(t->error, "tools", GNL_ERROR_ARGUMENT,
                      "a tool has no \"name\" or no \"type\"; write each as "
                      "{\"type\": \"function\", \"name\": ..., \"parameters\": ...}");
    if (json_array_size(t->tools) == TOOLS_MAX || json_string_length(member(namespace, "name")) > TOOLS_MAX_NAME_BYTES)
        return REFUSE(t->error, "tools", GNL_ERROR_LIMIT,
                      "\"tools\" may have at most %d tools, with names of at most %d bytes", TOOLS_MAX,
                      TOOLS_MAX_NAME_BYTES);
    json_t *name = response_tool_name(member(namespace, "name"), given);
    json_t *described = describe(t, given, is_first ? member(namespace, "description") : NULL);
    json_t *parameters = is_custom ? json_pack("{ss s{s{ss}} s[s] sb}", "type", "object", "properties", "input", "type",
                                               "string", "required", "input", "additionalProperties", false)
                                   : json_incref(member(given, "parameters"));
    translation_add_tool(t, name, parameters, described);
    translation_set(t, r->callees, json_string_value(name),
                    json_pack("{sO sO* sO}", "name", member(given, "name"), "namespace", member(namespace, "name"),
                              "type", member(given, "type")));
    json_decref(name);
    json_decref(described);
    json_decref(parameters);
    return true;
}

static bool add_namespace(response *r, translation *t, const json_t *namespace) {
    const json_t *tools = member(namespace, "tools");
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (!add_tool(r, t, json_array_get(tools, i), namespace, i == 0))
            return false;
    return (json_is_string(member(namespace, "name")) && json_is_array(tools)) ||
           REFUSE(t->error, "tools", GNL_ERROR_ARGUMENT, "a namespace needs a \"name\", and a list of \"tools\"");
}

// Tools of other types are OpenAI's: it hosts them, or only its models know their arguments.
bool response_add_tools(response *r, translation *t, const json_t *tools) {
    for (size_t i = 0; i < json_array_size(tools); i++) {
        json_t *given = json_array_get(tools, i);
        const char *type = json_string_value(member(given, "type"));
        if (type && !name_is_listed(" function custom namespace ", type)) {
            translation_ignore(t, "tools", type);
            continue;
        }
        if (!(member_is(given, "type", "namespace") ? add_namespace(r, t, given) : add_tool(r, t, given, NULL, false)))
            return false;
        translation_append(t, member(r->echo, "tools"), json_incref(given));
    }
    return !tools || json_is_array(tools) || REFUSE(t->error, "tools", GNL_ERROR_ARGUMENT, "\"tools\" must be a list");
}

static bool names_a_tool(const json_t *chosen) {
    return member_is(chosen, "type", "function") || member_is(chosen, "type", "custom");
}

static json_t *as_chat_choice(const json_t *chosen) {
    return json_pack("{ss s{so?}}", "type", "function", "function", "name",
                     response_tool_name(member(chosen, "namespace"), chosen));
}

bool response_set_tool_choice(translation *t, json_t *chosen) {
    const json_t *listed = member(chosen, "tools");
    if (json_is_string(chosen)) {
        translation_set(t, t->body, "tool_choice", json_incref(chosen));
    } else if (names_a_tool(chosen)) {
        translation_set(t, t->body, "tool_choice", as_chat_choice(chosen));
    } else if (member_is(chosen, "type", "allowed_tools")) {
        json_t *allowed = json_array();
        for (size_t i = 0; i < json_array_size(listed); i++)
            if (names_a_tool(json_array_get(listed, i)))
                translation_append(t, allowed, as_chat_choice(json_array_get(listed, i)));
        translation_set(t, t->body, "tool_choice",
                        json_pack("{s{sO? so}}", "allowed_tools", "mode", member(chosen, "mode"), "tools", allowed));
    } else if (chosen) {
        return REFUSE(t->error, "tool_choice", GNL_ERROR_UNSUPPORTED,
                      "\"tool_choice\" must be \"none\", \"auto\", \"required\", or "
                      "{\"type\": \"function\", \"name\": ...}; this server has none of the tools that OpenAI hosts");
    }
    return true;
}
