// Scopes, statements and macros.
#include "jinja/evaluator.h"

#include "base/array.h"
#include "jinja/builtins.h"

void scope_open(jinja *j, scope *opened, const scope *enclosing) {
    *opened = (scope){.below = j->scope, .enclosing = enclosing, .first = j->binding_count};
    opened->number = ++j->scopes_opened;
    j->scope = opened;
}

void scope_close(jinja *j) {
    j->binding_count = j->scope->first;
    j->scope = j->scope->below;
}

const scope *scope_of(jinja *j, value v) {
    for (const scope *at = j->scope; at && jinja_spend(j, 1); at = at->below)
        if (at->number == v.offset)
            return at;
    jinja_fail(j, GNL_ERROR_UNSUPPORTED, "using a %s after its block has ended is not supported", value_type_name(v));
    return NULL;
}

static binding *find_binding(jinja *j, const scope *in, value name) {
    jinja_spend(j, (uint64_t)in->count * (1 + (name.length / 32)) / 4);
    for (size_t i = in->first; i < in->first + in->count; i++)
        if (j->bindings[i].name.length == name.length &&
            span_equal(string_span(j->bindings[i].name), string_span(name)))
            return &j->bindings[i];
    return NULL;
}

void scope_bind(jinja *j, value name, value content) {
    binding *known = find_binding(j, j->scope, name);
    if (known) {
        known->content = content;
    } else if (jinja_check_memory(j, ARRAY_RESERVE(j->bindings, j->binding_capacity, j->binding_count + 1))) {
        j->bindings[j->binding_count++] = (binding){name, content};
        j->scope->count++;
    }
}

value scope_look_up(jinja *j, value name) {
    for (const scope *in = j->scope; in; in = in->enclosing) {
        const binding *known = find_binding(j, in, name);
        if (known)
            return known->content;
        if (in->loop && string_is(name, "loop"))
            return (value){.kind = VALUE_LOOP, .offset = in->number};
    }
    const builtin *function = function_named(string_span(name));
    return function ? (value){.kind = VALUE_FUNCTION, .builtin = function} : value_as(VALUE_UNDEFINED, name);
}

void jinja_assign(jinja *j, const node *target, value content) {
    if (target->kind == NODE_NAME) {
        scope_bind(j, target->content, content);
    } else if (target->kind == NODE_ATTRIBUTE) {
        value owner = jinja_evaluate(j, target->subject);
        if (owner.kind == VALUE_NAMESPACE)
            namespace_put(j, owner, target->content, content);
        else
            value_reject(j, owner, "set an attribute of");
    } else {
        value items = value_items(j, content);
        uint32_t used = 0;
        const node *part = target->arguments;
        for (; part && used < items.length && jinja_spend(j, 1); part = part->next)
            jinja_assign(j, part, list_at(items, used++));
        if (part || used < items.length)
            jinja_fail(j, GNL_ERROR_ARGUMENT, "too %s values to unpack", part ? "few" : "many");
    }
}

static const node *chosen_branch(jinja *j, const node *branch) {
    while (!value_truth(jinja_evaluate(j, branch->condition))) {
        branch = branch->otherwise;
        if (!branch || branch->kind != NODE_IF || branch->next)
            return branch;
    }
    return branch->body;
}

static flow execute_with(jinja *j, const node *statement) {
    value contents = EMPTY_LIST;
    for (const node *set = statement->arguments; set; set = set->next)
        list_push(j, &contents, jinja_evaluate(j, set->subject));
    scope inner;
    scope_open(j, &inner, j->scope);
    uint32_t used = 0;
    for (const node *set = statement->arguments; set && used < contents.length; set = set->next)
        jinja_assign(j, set->arguments, list_at(contents, used++));
    flow result = jinja_execute(j, statement->body);
    scope_close(j);
    return result;
}

static flow execute_one(jinja *j, const node *statement) {
    j->line = statement->line;
    switch (statement->kind) {
    case NODE_OUTPUT:
        flagged_add_string(j, j->output, value_to_string(j, jinja_evaluate(j, statement->subject)));
        return FLOW_NEXT;
    case NODE_SET:
        jinja_assign(j, statement->arguments, jinja_evaluate(j, statement->subject));
        return FLOW_NEXT;
    case NODE_IF:
        return jinja_execute(j, chosen_branch(j, statement));
    case NODE_FOR:
        return loop_run(j, statement, jinja_evaluate(j, statement->subject), j->scope, 0);
    case NODE_WITH:
        return execute_with(j, statement);
    default:
        return statement->kind == NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
    }
}

flow jinja_execute(jinja *j, const node *statements) {
    flow result = FLOW_NEXT;
    if (!statements || !jinja_enter(j))
        return result;
    for (; statements && result == FLOW_NEXT && jinja_spend(j, 1); statements = statements->next)
        result = execute_one(j, statements);
    jinja_leave(j);
    return result;
}

value jinja_capture(jinja *j, const node *statements) {
    flagged_text captured = {0};
    flagged_text *outer = j->output;
    j->output = &captured;
    jinja_execute(j, statements);
    j->output = outer;
    return flagged_finish(j, &captured);
}

// Binds the keywords that are not parameters, which are those still unbound.
static void bind_other_keywords(jinja *j, const node *definition, value keywords) {
    value others = EMPTY_DICT;
    for (uint32_t i = 0; i < dict_count(keywords) && !j->failed; i++) {
        dict_entry entry = keywords.dict->entries[i];
        if (find_binding(j, j->scope, entry.key))
            continue;
        if ((definition->variant & USES_CALLER) && string_is(entry.key, "caller"))
            scope_bind(j, entry.key, entry.item);
        else if (definition->variant & USES_KWARGS)
            dict_put(j, &others, entry.key, entry.item);
        else
            jinja_fail(j, GNL_ERROR_ARGUMENT, "the macro '%.*s' takes no argument '%.*s'",
                       STRING_ARGUMENTS(definition->content), STRING_ARGUMENTS(entry.key));
    }
    if (definition->variant & USES_KWARGS)
        scope_bind(j, string_create(j, span_of("kwargs"), false), others);
}

static void bind_parameters(jinja *j, const node *definition, value arguments, value keywords) {
    uint32_t used = 0;
    for (const node *parameter = definition->arguments; parameter && jinja_spend(j, 1); parameter = parameter->next) {
        value given = dict_get(j, keywords, parameter->content);
        if (used < arguments.length && given.kind != VALUE_MISSING)
            jinja_fail(j, GNL_ERROR_ARGUMENT, "the argument '%.*s' is given twice",
                       STRING_ARGUMENTS(parameter->content));
        if (used < arguments.length)
            given = list_at(arguments, used++);
        if (given.kind == VALUE_MISSING && parameter->subject)
            given = jinja_evaluate(j, parameter->subject);
        scope_bind(j, parameter->content, value_or(given, value_as(VALUE_UNDEFINED, parameter->content)));
    }
    bind_other_keywords(j, definition, keywords);
    if (definition->variant & USES_VARARGS)
        scope_bind(j, string_create(j, span_of("varargs"), false),
                   value_as(VALUE_TUPLE, value_part(arguments, used, arguments.length)));
    else if (used < arguments.length)
        jinja_fail(j, GNL_ERROR_ARGUMENT, "the macro '%.*s' is given too many arguments",
                   STRING_ARGUMENTS(definition->content));
}

value macro_call(jinja *j, value macro, value arguments, value keywords) {
    scope inner;
    scope_open(j, &inner, scope_of(j, macro));
    bind_parameters(j, macro.node, arguments, keywords);
    value printed = jinja_capture(j, macro.node->body);
    scope_close(j);
    return printed;
}
