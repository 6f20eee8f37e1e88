// Expressions.
#include "jinja/evaluator.h"

#include "jinja/builtins.h"
#include "jinja/operators.h"

static void spread_keywords(jinja *j, value *keywords, value table) {
    if (table.kind != VALUE_DICT) {
        value_reject(j, table, "take named arguments from");
        return;
    }
    for (uint32_t i = 0; i < dict_count(table); i++)
        dict_put(j, keywords, string_required(j, table.dict->entries[i].key), table.dict->entries[i].item);
}

static value evaluate_arguments(jinja *j, const node *argument, value *keywords) {
    value list = EMPTY_LIST;
    for (; argument && !j->failed; argument = argument->next) {
        if (argument->kind == NODE_KEYWORD)
            dict_put(j, keywords, argument->content, jinja_evaluate(j, argument->subject));
        else if (argument->kind != NODE_SPREAD)
            list_push(j, &list, jinja_evaluate(j, argument));
        else if (argument->variant)
            spread_keywords(j, keywords, jinja_evaluate(j, argument->subject));
        else
            list = value_concat(j, list, value_to_list(j, jinja_evaluate(j, argument->subject)));
    }
    return list;
}

static value evaluate_collection(jinja *j, const node *expression) {
    value table = EMPTY_DICT;
    value items = evaluate_arguments(j, expression->arguments, &table);
    if (expression->kind != NODE_DICT)
        return value_as(expression->kind == NODE_LIST ? VALUE_LIST : VALUE_TUPLE, items);
    for (uint32_t i = 0; i + 1 < items.length; i += 2)
        dict_put(j, &table, list_at(items, i), list_at(items, i + 1));
    return table;
}

static value evaluate_call(jinja *j, const node *expression, value subject) {
    value keywords = EMPTY_DICT;
    value arguments = evaluate_arguments(j, expression->arguments, &keywords);
    if (j->failed)
        return UNDEFINED;
    if (expression->kind == NODE_BUILTIN && !expression->builtin)
        return UNSUPPORTED(j, "the %s '%.*s' is not supported", expression->variant ? "test" : "filter",
                           STRING_ARGUMENTS(expression->content));
    if (expression->kind == NODE_BUILTIN)
        return builtin_call(j, expression->builtin, subject, arguments, keywords);
    switch (subject.kind) {
    case VALUE_FUNCTION:
        return builtin_call(j, subject.builtin, MISSING, arguments, keywords);
    case VALUE_METHOD:
        return method_call(j, subject, arguments, keywords);
    case VALUE_MACRO:
        return macro_call(j, subject, arguments, keywords);
    case VALUE_LOOP:
        return loop_recurse(j, subject, arguments);
    default:
        return value_reject(j, subject, "call");
    }
}

static value evaluate_slice(jinja *j, const node *bounds, value subject) {
    value start = jinja_evaluate(j, bounds);
    value stop = jinja_evaluate(j, bounds->next);
    return value_slice(j, subject, start, stop, jinja_evaluate(j, bounds->next->next));
}

static value evaluate_sign(jinja *j, bool minus, value number) {
    if (!value_is_number(number))
        return value_reject(j, number, "put a sign on");
    return value_operate(j, OPERATOR_MULTIPLY, number, value_int(minus ? -1 : 1));
}

static value evaluate_operands(jinja *j, const node *expression, value left) {
    for (const node *operand = expression->arguments; operand && !j->failed; operand = operand->next) {
        value right = jinja_evaluate(j, operand->subject);
        value result = value_operate(j, operand->variant, left, right);
        if (expression->kind == NODE_COMPARE && (!operand->next || !value_truth(result)))
            return result;
        left = expression->kind == NODE_COMPARE ? right : result;
    }
    return left;
}

static value evaluate_logic(jinja *j, const node *expression, value result) {
    const node *operand = expression->arguments;
    for (; operand && value_truth(result) == (expression->kind == NODE_AND); operand = operand->next)
        result = jinja_evaluate(j, operand);
    return result;
}

static value evaluate_capture(jinja *j, const node *body) {
    scope inner;
    scope_open(j, &inner, j->scope);
    value printed = jinja_capture(j, body);
    scope_close(j);
    return printed;
}

// Templates written for llama.cpp call ns.list.append(x) and ns.list.pop(i), which transformers refuses. Lists do not
// change here, so the namespace gets another. MISSING if this is no such call.
static value evaluate_list_change(jinja *j, const node *expression) {
    const node *method = expression->subject, *holder = method->subject;
    if (method->kind != NODE_ATTRIBUTE || holder->kind != NODE_ATTRIBUTE || holder->subject->kind != NODE_NAME)
        return MISSING;
    bool pops = span_is(string_span(method->content), "pop");
    if (!pops && !span_is(string_span(method->content), "append"))
        return MISSING;
    value owner = scope_look_up(j, holder->subject->content), keywords = EMPTY_DICT;
    if (owner.kind != VALUE_NAMESPACE || value_attribute(j, owner, holder->content).kind != VALUE_LIST)
        return MISSING;
    value arguments = evaluate_arguments(j, expression->arguments, &keywords);
    value list = value_attribute(j, owner, holder->content);
    int64_t index = pops && arguments.length ? value_to_int(j, list_at(arguments, 0)) : -1;
    index += index < 0 ? list.length : 0;
    if (list.kind != VALUE_LIST || (pops ? index < 0 || index >= list.length : arguments.length != 1))
        return RAISE(j, "append needs one item, and pop an index within the list");
    if (!pops) {
        namespace_put(j, owner, holder->content, value_concat(j, list, arguments));
        return NONE;
    }
    value before = value_part(list, 0, (size_t)index), after = value_part(list, (size_t)index + 1, list.length);
    namespace_put(j, owner, holder->content, value_concat(j, before, after));
    return list_at(list, (size_t)index);
}

static value evaluate_node(jinja *j, const node *expression) {
    value changed = expression->kind == NODE_CALL ? evaluate_list_change(j, expression) : MISSING;
    if (changed.kind != VALUE_MISSING)
        return changed;
    value subject = expression->subject ? jinja_evaluate(j, expression->subject) : MISSING;
    switch (expression->kind) {
    case NODE_LITERAL:
        return expression->content;
    case NODE_NAME:
        return scope_look_up(j, expression->content);
    case NODE_ATTRIBUTE:
        if (expression->variant && subject.kind == VALUE_DICT)
            return value_item(j, subject, expression->content);
        return value_attribute(j, subject, expression->content);
    case NODE_ITEM:
        return value_item(j, subject, jinja_evaluate(j, expression->arguments));
    case NODE_SLICE:
        return evaluate_slice(j, expression->arguments, subject);
    case NODE_CALL:
    case NODE_BUILTIN:
        return evaluate_call(j, expression, subject);
    case NODE_SIGN:
        return evaluate_sign(j, expression->variant, subject);
    case NODE_NOT:
        return value_bool(!value_truth(subject));
    case NODE_AND:
    case NODE_OR:
        return evaluate_logic(j, expression, subject);
    case NODE_CHAIN:
    case NODE_COMPARE:
        return evaluate_operands(j, expression, subject);
    case NODE_CHOICE:
        return jinja_evaluate(j, value_truth(jinja_evaluate(j, expression->condition)) ? expression->body
                                                                                       : expression->otherwise);
    case NODE_CAPTURE:
        return evaluate_capture(j, expression->body);
    case NODE_MACRO:
        return (value){.kind = VALUE_MACRO, .offset = j->scope->number, .node = expression};
    default:
        return evaluate_collection(j, expression);
    }
}

value jinja_evaluate(jinja *j, const node *expression) {
    if (!jinja_enter(j))
        return UNDEFINED;
    uint32_t outer_line = j->line;
    j->line = expression->line;
    value result = evaluate_node(j, expression);
    j->line = outer_line;
    jinja_leave(j);
    return j->failed ? UNDEFINED : result;
}
