#include "engine/calls/call_grammar.h"

#include "base/json_values.h"
#include "engine/calls/literal_grammar.h"

#include <stdio.h>

enum { MAX_ARGUMENTS_APART = 1024 }; // as for any object in a schema

// The rules that all tools share, unless their literals repeat a name or a key.
typedef struct builder {
    grammar *g;
    const call_form *form;
    grammar_rule middle, call_end, no_arguments, next_key, key_end;
    bare_value bare;
    text until;
} builder;

static grammar_rule word(grammar *g, const char *bytes) {
    return grammar_literal(g, span_of(bytes));
}

static grammar_rule maybe(grammar *g, grammar_rule rule) {
    return grammar_repeat(g, rule, 0, 1);
}

static grammar_rule schema_rule(const builder *b, const tool *callee, schema_desc desc) {
    char name[64];
    snprintf(name, sizeof name, "tools[%zu].function.parameters", callee->index);
    desc.name = name;
    desc.root = callee->schema;
    // Agents gather tools from many authors, and one careless schema must not fail every request.
    desc.lenient = desc.yields = !callee->strict;
    desc.notation = b->form->notation;
    return grammar_schema(b->g, &desc);
}

static grammar_rule for_tool(const builder *b, grammar_rule shared, const char *literal, const tool *callee) {
    return strchr(literal, BYTE_NAME) ? loose_literal(b->g, literal, span_of(callee->name)) : shared;
}

// ---- Arguments apart ----

static void enclose_values(builder *b, span key) {
    const call_form *form = b->form;
    text_truncate(&b->until, 0);
    literal_write(&b->until, form->after_string, key, "");
    b->bare = (bare_value){text_string(&b->until), exact_literal(b->g, form->before_string, key),
                           exact_literal(b->g, form->after_string, key), exact_literal(b->g, form->before_other, key),
                           exact_literal(b->g, form->after_other, key)};
}

static bool repeats_key(const call_form *form) {
    return form->kind == FORM_BARE && (strchr(form->after_string, BYTE_KEY) || strchr(form->after_other, BYTE_KEY));
}

static grammar_rule argument(const builder *b, const tool *callee, grammar_rule key, const json_t *schema,
                             bool optional) {
    const schema_desc desc = {
        .schema = schema, .optional = optional, .bare = b->form->kind == FORM_BARE ? &b->bare : NULL};
    grammar_rule value = schema_rule(b, callee, desc);
    return value ? GRAMMAR_SEQUENCE(b->g, key, b->key_end, value) : 0;
}

// An argument whose key is not among `declared`, if the schema allows such.
static grammar_rule other_argument(const builder *b, const tool *callee, json_t *declared) {
    const json_t *others = member(callee->schema, "additionalProperties");
    if ((!others && member(callee->schema, "properties")) || repeats_key(b->form))
        return 0;
    text key_end = {0};
    literal_write(&key_end, b->form->key_end, span_of(""), "");
    const char first[] = {*text_string(&key_end), 0};
    text_free(&key_end);
    return argument(b, callee, grammar_new_key(b->g, first, declared), others, true);
}

// The first keyword at the top of the tool's schema that is about all arguments at once, after `at`, or NULL.
static void *next_joint_keyword(const tool *callee, void *at) {
    static const char joint[] = " $ref $dynamicRef allOf anyOf oneOf not if enum const minProperties maxProperties "
                                "patternProperties propertyNames dependencies dependentRequired dependentSchemas "
                                "unevaluatedProperties ";
    json_t *schema = (json_t *)callee->schema;
    for (at = at ? json_object_iter_next(schema, at) : json_object_iter(schema); at;
         at = json_object_iter_next(schema, at))
        if (name_is_listed(joint, json_object_iter_key(at)) && !json_is_null(json_object_iter_value(at)))
            break;
    return at;
}

// A new object whose keys are those of the tool's arguments, the required ones first.
static json_t *argument_keys(const tool *callee, size_t *required_count) {
    const json_t *required = member(callee->schema, "required");
    json_t *keys = json_object();
    for (size_t i = 0; i < json_array_size(required); i++)
        json_object_set(keys, json_string_value(json_array_get(required, i)), json_true());
    *required_count = json_object_size(keys);
    json_object_update(keys, member(callee->schema, "properties"));
    return keys;
}

// All of the call after its name.
static grammar_rule arguments_apart(builder *b, const tool *callee) {
    const call_form *form = b->form;
    grammar_rule members[MAX_ARGUMENTS_APART];
    members_desc desc = {.members = members,
                         .before = for_tool(b, b->middle, form->middle, callee),
                         .between = for_tool(b, b->next_key, form->next_key, callee),
                         .after = for_tool(b, b->call_end, form->call_end, callee)};
    json_t *keys = argument_keys(callee, &desc.required);
    for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at)) {
        span key = span_of(json_object_iter_key(at));
        if (repeats_key(form))
            enclose_values(b, key);
        bool optional = desc.count >= desc.required;
        members[desc.count++] =
            argument(b, callee, grammar_literal(b->g, key), tool_argument_schema(callee, key), optional);
    }
    desc.extra = other_argument(b, callee, keys);
    json_decref(keys);
    for (void *at = NULL; (at = next_joint_keyword(callee, at));)
        grammar_skip(b->g, json_object_iter_key(at));
    grammar_rule none = desc.required ? 0 : for_tool(b, b->no_arguments, form->no_arguments, callee);
    return keys && !b->until.failed ? GRAMMAR_CHOICE(b->g, none, grammar_members(b->g, &desc)) : 0;
}

static bool writes_apart(const call_form *form) {
    return form->kind == FORM_LITERALS || form->kind == FORM_BARE;
}

static bool check_apart(const tool *callee, api_error *error) {
    size_t required = 0;
    json_t *keys = argument_keys(callee, &required);
    size_t count = json_object_size(keys);
    json_decref(keys);
    if (count > MAX_ARGUMENTS_APART)
        return REFUSE(error, "tools", GNL_ERROR_LIMIT, "tools[%zu] has more than %d parameters; nest them",
                      callee->index, MAX_ARGUMENTS_APART);
    void *joint = callee->strict ? next_joint_keyword(callee, NULL) : NULL;
    return !joint || REFUSE(error, "tools", GNL_ERROR_UNSUPPORTED,
                            "\"%s\" cannot be enforced at the top of tools[%zu].function.parameters, as this model "
                            "writes each argument apart; move it into a property, or leave \"strict\" out",
                            json_object_iter_key(joint), callee->index);
}

bool call_grammar_check(const tool_set *tools, api_error *error) {
    for (size_t i = 0; i < tools->count && writes_apart(&tools->offer.form); i++)
        if (!check_apart(&tools->items[i], error))
            return false;
    return true;
}

// ---- Calls ----

static grammar_rule arguments_object(const builder *b, const tool *callee) {
    return schema_rule(b, callee, (schema_desc){.schema = callee->schema, .object_only = true, .arguments = true});
}

static grammar_rule one_call(builder *b, const tool *callee) {
    const call_form *form = b->form;
    grammar_rule name = word(b->g, callee->name);
    if (writes_apart(form))
        return GRAMMAR_SEQUENCE(b->g, name, arguments_apart(b, callee));
    grammar_rule object = arguments_object(b, callee);
    return GRAMMAR_SEQUENCE(b->g, form->arguments_first ? object : name, for_tool(b, b->middle, form->middle, callee),
                            form->arguments_first ? name : object, for_tool(b, b->call_end, form->call_end, callee));
}

static grammar_rule any_call(grammar *g, const tool_set *tools) {
    const call_form *form = &tools->offer.form;
    const span none = span_of("");
    builder b = {g, form, .middle = loose_literal(g, form->middle, none),
                 .call_end = loose_literal(g, form->call_end, none)};
    if (writes_apart(form)) {
        b.no_arguments = loose_literal(g, form->no_arguments, none);
        b.next_key = loose_literal(g, form->next_key, none);
        b.key_end = exact_literal(g, form->key_end, none);
    }
    if (form->kind == FORM_BARE)
        enclose_values(&b, none);
    grammar_rule options[TOOLS_MAX];
    for (size_t i = 0; i < tools->count; i++)
        options[i] = one_call(&b, &tools->items[i]);
    text_free(&b.until);
    return grammar_choice(g, options, tools->count);
}

grammar_rule call_grammar(grammar *g, const tool_set *tools) {
    const call_form *form = &tools->offer.form;
    const span none = span_of("");
    grammar_rule call = any_call(g, tools), space = grammar_space(g);
    grammar_rule first = GRAMMAR_SEQUENCE(g, space, loose_literal(g, form->opening, none), call);
    grammar_rule closing = loose_literal(g, form->closing, none);
    if (!tools->parallel || !form->separator)
        return GRAMMAR_SEQUENCE(g, first, closing);
    grammar_rule next = GRAMMAR_SEQUENCE(g, is_space(*form->separator) ? word(g, "") : space,
                                         loose_literal(g, form->separator, none), call);
    // Nothing follows the end of the turn, where the closing may have that.
    return GRAMMAR_SEQUENCE(g, first, grammar_repeat(g, next, 0, GRAMMAR_UNBOUNDED), closing,
                            strchr(form->closing, BYTE_OPTIONAL) ? word(g, "") : space);
}

// ---- Harmony ----

// Harmony's optional mention of a message's type, and the end of its header.
static grammar_rule header_end(grammar *g) {
    grammar_rule constrain = GRAMMAR_SEQUENCE(g, maybe(g, word(g, " ")), grammar_marker(g, "<|constrain|>"));
    grammar_rule type = GRAMMAR_SEQUENCE(g, GRAMMAR_CHOICE(g, word(g, " "), constrain), word(g, "json"));
    return GRAMMAR_SEQUENCE(g, maybe(g, type), grammar_marker(g, "<|message|>"));
}

// Any tool's name, then `between`, then that tool's arguments.
static grammar_rule any_tool(grammar *g, const tool_set *tools, const grammar_rule *objects, grammar_rule between) {
    grammar_rule options[TOOLS_MAX];
    for (size_t i = 0; i < tools->count; i++)
        options[i] = GRAMMAR_SEQUENCE(g, word(g, tools->items[i].name), between, objects[i]);
    return grammar_choice(g, options, tools->count);
}

grammar_rule header_grammar(grammar *g, const tool_set *tools, bool json) {
    grammar_rule channel = grammar_marker(g, "<|channel|>"), message = grammar_marker(g, "<|message|>");
    grammar_rule analysis = GRAMMAR_SEQUENCE(g, channel, word(g, "analysis"));
    grammar_rule commentary = GRAMMAR_SEQUENCE(g, channel, word(g, "commentary"));
    grammar_rule call = 0;
    if (tools->count) {
        grammar_rule objects[TOOLS_MAX];
        for (size_t i = 0; i < tools->count; i++)
            objects[i] = arguments_object(&(builder){.g = g, .form = &tools->offer.form}, &tools->items[i]);
        // The recipient stands before the channel or after it.
        grammar_rule to = word(g, " to=functions."), end = header_end(g);
        call = GRAMMAR_CHOICE(
            g, GRAMMAR_SEQUENCE(g, to, any_tool(g, tools, objects, GRAMMAR_SEQUENCE(g, commentary, end))),
            GRAMMAR_SEQUENCE(g, GRAMMAR_CHOICE(g, commentary, analysis), to, any_tool(g, tools, objects, end)));
    }
    grammar_rule final = tools->required ? 0 : GRAMMAR_SEQUENCE(g, channel, word(g, "final"), header_end(g));
    grammar_rule preamble = tools->required || json ? 0 : GRAMMAR_SEQUENCE(g, commentary, message);
    return GRAMMAR_SEQUENCE(g, grammar_marker(g, "<|start|>"), word(g, "assistant"),
                            GRAMMAR_CHOICE(g, GRAMMAR_SEQUENCE(g, analysis, message), final, preamble, call));
}
