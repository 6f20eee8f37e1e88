// What follows `is`.
#include "jinja/builtins.h"

#include "jinja/operators.h"

#define KIND(name) (1U << VALUE_##name)

enum { IS_DEFINED, IS_NUMBER, IS_SEQUENCE, IS_ITERABLE, IS_CALLABLE };

static value test_kind(jinja *j, const call *c) {
    (void)j;
    return value_bool(c->self.kind == c->variant);
}

static value test_group(jinja *j, const call *c) {
    // jinja2's undefined value has a length, items and a call, even if the last two raise.
    static const uint32_t kinds[] = {
        [IS_DEFINED] = ~KIND(UNDEFINED),
        [IS_NUMBER] = KIND(BOOL) | KIND(INT) | KIND(FLOAT),
        [IS_SEQUENCE] = KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT),
        [IS_CALLABLE] = KIND(UNDEFINED) | KIND(METHOD) | KIND(FUNCTION) | KIND(MACRO) | KIND(LOOP),
    };
    (void)j;
    return value_bool(c->variant == IS_ITERABLE ? value_iterable(c->self) : (kinds[c->variant] >> c->self.kind) & 1);
}

static value test_boolean(jinja *j, const call *c) {
    (void)j;
    return value_bool(c->self.kind == VALUE_BOOL && c->self.integer == c->variant);
}

static value test_remainder(jinja *j, const call *c) {
    value remainder = value_operate(j, OPERATOR_MODULO, c->self, value_or(c->arguments[0], value_int(2)));
    return value_bool(value_equal(j, remainder, value_int(c->variant)));
}

static value test_compare(jinja *j, const call *c) {
    return value_operate(j, (operator_kind)c->variant, c->self, c->arguments[0]);
}

static value test_same(jinja *j, const call *c) {
    value other = c->arguments[0];
    if (c->self.kind != other.kind)
        return value_bool(false);
    if (other.kind != VALUE_NONE && other.kind != VALUE_BOOL && other.kind != VALUE_NAMESPACE)
        return UNSUPPORTED(j, "sameas is not supported for values of type %s", value_type_name(other));
    return value_bool(value_equal(j, c->self, other));
}

static value test_case(jinja *j, const call *c) {
    return value_bool(string_has_case(j, value_to_string(j, c->self), (letter_case)c->variant));
}

const builtin *test_named(span name) {
    static const builtin tests[] = {
        {"defined ", "", test_group, 0, IS_DEFINED},
        {"number ", "", test_group, 0, IS_NUMBER},
        {"sequence ", "", test_group, 0, IS_SEQUENCE},
        {"iterable ", "", test_group, 0, IS_ITERABLE},
        {"callable ", "", test_group, 0, IS_CALLABLE},
        {"undefined ", "", test_kind, 0, VALUE_UNDEFINED},
        {"none ", "", test_kind, 0, VALUE_NONE},
        {"boolean ", "", test_kind, 0, VALUE_BOOL},
        {"integer ", "", test_kind, 0, VALUE_INT},
        {"float ", "", test_kind, 0, VALUE_FLOAT},
        {"string ", "", test_kind, 0, VALUE_STRING},
        {"mapping ", "", test_kind, 0, VALUE_DICT},
        {"true ", "", test_boolean, 0, true},
        {"false ", "", test_boolean, 0, false},
        {"even ", "", test_remainder, 0, 0},
        {"odd ", "", test_remainder, 0, 1},
        {"divisibleby ", "num ", test_remainder, 1, 0},
        {"equalto eq == ", "other ", test_compare, 1, OPERATOR_EQUAL},
        {"ne != ", "other ", test_compare, 1, OPERATOR_NOT_EQUAL},
        {"lessthan lt < ", "other ", test_compare, 1, OPERATOR_LESS},
        {"le <= ", "other ", test_compare, 1, OPERATOR_LESS_EQUAL},
        {"greaterthan gt > ", "other ", test_compare, 1, OPERATOR_GREATER},
        {"ge >= ", "other ", test_compare, 1, OPERATOR_GREATER_EQUAL},
        {"in ", "seq ", test_compare, 1, OPERATOR_IN},
        {"sameas ", "other ", test_same, 1, 0},
        {"lower ", "", test_case, 0, CASE_LOWER},
        {"upper ", "", test_case, 0, CASE_UPPER},
        {0},
    };
    return builtin_named(tests, name);
}
