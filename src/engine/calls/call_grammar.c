#include "engine/calls/call_grammar.h"

#include "chat/json_values.h"
#include "chat/messages.h"

#include <stdio.h>

enum { MAX_XML_PARAMETERS = 1024 }; // as for any object in a schema

static grammar_rule word(grammar *g, const char *bytes) {
    return grammar_literal(g, span_of(bytes));
}

static grammar_rule maybe(grammar *g, grammar_rule rule) {
    return grammar_repeat(g, rule, 0, 1);
}

static grammar_rule schema_rule(grammar *g, const tool *callee, schema_desc desc) {
    char name[64];
    snprintf(name, sizeof name, "tools[%zu].function.parameters", callee->index);
    desc.name = name;
    desc.root = callee->schema;
    desc.lenient = !callee->strict;
    return grammar_schema(g, &desc);
}

// ---- Arguments as XML ----

// Whether every value of this type is plainly valid.
static bool takes_type(const json_t *schema, const char *type) {
    const json_t *types = member(schema, "type"), *options = member(schema, "anyOf");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)schema, key, value) {
        if (name_is_listed(" enum const allOf oneOf not if $ref ", key) || (types && options))
            return false;
    }
    bool taken = member_is(schema, "type", type);
    for (size_t i = 0; i < json_array_size(types); i++)
        taken |= span_is(string_span(json_array_get(types, i)), type);
    for (size_t i = 0; i < json_array_size(options); i++)
        taken |= takes_type(json_array_get(options, i), type);
    return taken;
}

// The templates print scalars as Python does.
static grammar_rule xml_parameter(grammar *g, const tool *callee, grammar_rule name, const json_t *schema) {
    grammar_rule value =
        GRAMMAR_CHOICE(g, schema_rule(g, callee, (schema_desc){.schema = schema, .bare_until = XML_PARAMETER_END}),
                       takes_type(schema, "boolean") ? GRAMMAR_CHOICE(g, word(g, "True"), word(g, "False")) : 0,
                       takes_type(schema, "null") ? word(g, "None") : 0);
    return GRAMMAR_SEQUENCE(g, word(g, XML_PARAMETER), name, word(g, ">\n"), value, word(g, XML_PARAMETER_END "\n"));
}

static grammar_rule xml_named_parameter(grammar *g, const tool *callee, span name) {
    return xml_parameter(g, callee, grammar_literal(g, name), tool_argument_schema(callee, name));
}

// A parameter whose name is not among `declared`, if the schema allows such.
static grammar_rule xml_other_parameter(grammar *g, const tool *callee, json_t *declared) {
    const json_t *others = member(callee->schema, "additionalProperties");
    if (json_is_false(others) || (!others && member(callee->schema, "properties")))
        return 0;
    return xml_parameter(g, callee, grammar_new_key(g, ">", declared), others);
}

static grammar_rule xml_arguments(grammar *g, const tool *callee) {
    const json_t *required = member(callee->schema, "required");
    json_t *names = json_object(), *schema = NULL;
    for (size_t i = 0; i < json_array_size(required); i++)
        json_object_set(names, json_string_value(json_array_get(required, i)), json_true());
    size_t required_count = json_object_size(names), count = 0;
    json_object_update(names, member(callee->schema, "properties"));
    grammar_rule members[MAX_XML_PARAMETERS];
    const char *key = NULL;
    json_object_foreach(names, key, schema) {
        members[count++] = json_is_false(schema) ? 0 : xml_named_parameter(g, callee, span_of(key));
    }
    grammar_rule made = grammar_members(g, members, count, required_count, xml_other_parameter(g, callee, names));
    json_decref(names);
    return names ? made : 0;
}

static size_t count_xml_parameters(const tool *callee) {
    const json_t *properties = member(callee->schema, "properties"), *required = member(callee->schema, "required");
    size_t count = json_object_size(properties);
    for (size_t i = 0; i < json_array_size(required); i++)
        count += !json_object_get(properties, json_string_value(json_array_get(required, i)));
    return count;
}

static bool check_xml_tool(const tool *callee, api_error *error) {
    static const char whole_object[] = " $ref $dynamicRef allOf anyOf oneOf not if enum const minProperties "
                                       "maxProperties patternProperties propertyNames dependencies dependentRequired "
                                       "dependentSchemas unevaluatedProperties ";
    if (count_xml_parameters(callee) > MAX_XML_PARAMETERS)
        return REFUSE(error, "tools", GNL_ERROR_LIMIT, "tools[%zu] has more than %d parameters; nest them",
                      callee->index, MAX_XML_PARAMETERS);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)callee->schema, key, value) {
        if (callee->strict && name_is_listed(whole_object, key))
            return REFUSE(error, "tools", GNL_ERROR_UNSUPPORTED,
                          "\"%s\" cannot be enforced at the top of tools[%zu].function.parameters, as this model "
                          "writes each argument apart; move it into a property, or leave \"strict\" out",
                          key, callee->index);
    }
    return true;
}

bool call_grammar_check(const tool_set *tools, api_error *error) {
    for (size_t i = 0; i < tools->count && tools->format->style == CALLS_XML; i++)
        if (!check_xml_tool(&tools->items[i], error))
            return false;
    return true;
}

// ---- Calls ----

static grammar_rule json_key(grammar *g, const char *before, const char *quoted) {
    return GRAMMAR_SEQUENCE(g, word(g, before), grammar_space(g), word(g, quoted), word(g, ":"), grammar_space(g));
}

// Harmony's optional mention of a message's type, and the end of its header.
static grammar_rule header_end(grammar *g) {
    grammar_rule constrain = GRAMMAR_SEQUENCE(g, maybe(g, word(g, " ")), grammar_marker(g, "<|constrain|>"));
    grammar_rule type = GRAMMAR_SEQUENCE(g, GRAMMAR_CHOICE(g, word(g, " "), constrain), word(g, "json"));
    return GRAMMAR_SEQUENCE(g, maybe(g, type), grammar_marker(g, "<|message|>"));
}

static grammar_rule arguments(grammar *g, const tool *callee, call_style style) {
    schema_desc desc = {.schema = callee->schema, .object_only = true, .arguments = true};
    desc.quote = style == CALLS_GEMMA ? GEMMA_QUOTE : NULL;
    return style == CALLS_XML ? xml_arguments(g, callee) : schema_rule(g, callee, desc);
}

// Any tool's name, then `between`, then that tool's arguments.
static grammar_rule any_tool(grammar *g, const tool_set *tools, grammar_rule between) {
    grammar_rule options[TOOLS_MAX];
    for (size_t i = 0; i < tools->count; i++)
        options[i] = GRAMMAR_SEQUENCE(g, word(g, tools->items[i].name), between,
                                      arguments(g, &tools->items[i], tools->format->style));
    return grammar_choice(g, options, tools->count);
}

// Mistral's models may make up an id, which is not kept.
static grammar_rule mistral_id(grammar *g) {
    grammar_rule digits[sizeof CALL_ID_DIGITS - 1];
    for (size_t i = 0; i < sizeof CALL_ID_DIGITS - 1; i++)
        digits[i] = grammar_literal(g, (span){&CALL_ID_DIGITS[i], 1});
    return grammar_repeat(g, grammar_choice(g, digits, sizeof CALL_ID_DIGITS - 1), SHORT_ID_LENGTH, SHORT_ID_LENGTH);
}

static grammar_rule mistral_id_member(grammar *g) {
    return GRAMMAR_SEQUENCE(g, json_key(g, ",", "\"id\""), word(g, "\""), mistral_id(g), word(g, "\""));
}

static grammar_rule mistral_before_arguments(grammar *g) {
    grammar_rule id = GRAMMAR_SEQUENCE(g, grammar_marker(g, "[CALL_ID]"), mistral_id(g));
    return GRAMMAR_SEQUENCE(g, maybe(g, id), grammar_marker(g, "[ARGS]"));
}

static grammar_rule json_call(grammar *g, const tool_set *tools) {
    call_style style = tools->format->style;
    grammar_rule opening = json_key(g, "{", "\"name\"");
    if (style == CALLS_LLAMA) // Llama 3.2 often copies this from the list of tools
        opening = GRAMMAR_CHOICE(
            g, opening, GRAMMAR_SEQUENCE(g, json_key(g, "{", "\"type\""), json_key(g, "\"function\",", "\"name\"")));
    grammar_rule between = json_key(g, "\",", style == CALLS_LLAMA ? "\"parameters\"" : "\"arguments\"");
    return GRAMMAR_SEQUENCE(g, opening, word(g, "\""), any_tool(g, tools, between),
                            style == CALLS_MISTRAL_LIST ? maybe(g, mistral_id_member(g)) : word(g, ""),
                            grammar_space(g), word(g, "}"));
}

static grammar_rule one_call(grammar *g, const tool_set *tools) {
    grammar_rule marker = grammar_marker(g, tools->format->marker), space = grammar_space(g);
    switch (tools->format->style) {
    case CALLS_HERMES:
        return GRAMMAR_SEQUENCE(g, marker, space, json_call(g, tools), space, grammar_marker(g, "</tool_call>"));
    case CALLS_XML:
        return GRAMMAR_SEQUENCE(g, marker, space, word(g, "<function="), any_tool(g, tools, word(g, ">\n")),
                                word(g, XML_FUNCTION_END), space, grammar_marker(g, "</tool_call>"));
    case CALLS_LLAMA:
        return GRAMMAR_SEQUENCE(g, maybe(g, marker), json_call(g, tools));
    case CALLS_MISTRAL:
        return GRAMMAR_SEQUENCE(g, marker, any_tool(g, tools, mistral_before_arguments(g)));
    case CALLS_GEMMA:
        return GRAMMAR_SEQUENCE(g, marker, word(g, "call:"), any_tool(g, tools, word(g, "")),
                                grammar_marker(g, "<tool_call|>"));
    default:
        return json_call(g, tools);
    }
}

grammar_rule call_grammar(grammar *g, const tool_set *tools) {
    grammar_rule call = one_call(g, tools), space = grammar_space(g);
    bool listed = tools->format->style == CALLS_MISTRAL_LIST;
    if (tools->parallel && !tools->format->single) {
        grammar_rule next = GRAMMAR_SEQUENCE(g, word(g, listed ? "," : ""), space, call);
        call = GRAMMAR_SEQUENCE(g, call, grammar_repeat(g, next, 0, GRAMMAR_UNBOUNDED), space);
    }
    if (listed)
        call = GRAMMAR_SEQUENCE(g, grammar_marker(g, tools->format->marker), space, word(g, "["), call, word(g, "]"));
    return GRAMMAR_SEQUENCE(g, space, call);
}

grammar_rule header_grammar(grammar *g, const tool_set *tools, bool json) {
    grammar_rule channel = grammar_marker(g, "<|channel|>"), message = grammar_marker(g, "<|message|>");
    grammar_rule analysis = GRAMMAR_SEQUENCE(g, channel, word(g, "analysis"));
    grammar_rule commentary = GRAMMAR_SEQUENCE(g, channel, word(g, "commentary"));
    grammar_rule call = 0;
    if (tools->count) {
        // The recipient stands before the channel or after it.
        grammar_rule to = word(g, " to=functions."), end = header_end(g);
        call =
            GRAMMAR_CHOICE(g, GRAMMAR_SEQUENCE(g, to, any_tool(g, tools, GRAMMAR_SEQUENCE(g, commentary, end))),
                           GRAMMAR_SEQUENCE(g, GRAMMAR_CHOICE(g, commentary, analysis), to, any_tool(g, tools, end)));
    }
    grammar_rule final = tools->required ? 0 : GRAMMAR_SEQUENCE(g, channel, word(g, "final"), header_end(g));
    grammar_rule preamble = tools->required || json ? 0 : GRAMMAR_SEQUENCE(g, commentary, message);
    return GRAMMAR_SEQUENCE(g, grammar_marker(g, "<|start|>"), word(g, "assistant"),
                            GRAMMAR_CHOICE(g, GRAMMAR_SEQUENCE(g, analysis, message), final, preamble, call));
}
