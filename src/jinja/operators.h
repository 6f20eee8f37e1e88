// Python's operators, and jinja2's rules for looking inside a value.
#pragma once

#include "jinja/value.h"

typedef enum operator_kind {
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_MODULO,
    OPERATOR_POWER,
    OPERATOR_CONCAT,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_EQUAL,
    OPERATOR_IN,
    OPERATOR_NOT_IN,
} operator_kind;

value value_operate(jinja *j, operator_kind kind, value a, value b);

// `v.name` prefers a method to an item of that name; `v[key]` prefers the item.
value value_attribute(jinja *j, value v, value name);
value value_item(jinja *j, value v, value key);
// A bound that is left out is MISSING or none.
value value_slice(jinja *j, value v, value start, value stop, value step);
