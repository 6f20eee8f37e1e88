#include "jinja/operators.h"

#include "jinja/print.h"

#include <math.h>

static value integer_power(jinja *j, int64_t base, int64_t exponent) {
    int64_t power = 1;
    for (; exponent; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(power, base, &power)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return number_overflow(j);
    return value_int(power);
}

static value operate_on_integers(jinja *j, operator_kind kind, int64_t a, int64_t b) {
    int64_t result = 0;
    bool overflow = false;
    if (kind == OPERATOR_POWER)
        return integer_power(j, a, b);
    if (kind == OPERATOR_ADD) {
        overflow = __builtin_add_overflow(a, b, &result);
    } else if (kind == OPERATOR_SUBTRACT) {
        overflow = __builtin_sub_overflow(a, b, &result);
    } else if (kind == OPERATOR_MULTIPLY) {
        overflow = __builtin_mul_overflow(a, b, &result);
    } else if (b == -1) { // the one division that can overflow
        overflow = kind == OPERATOR_FLOOR_DIVIDE && __builtin_mul_overflow(a, b, &result);
    } else if (b) {
        bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
        result = kind == OPERATOR_MODULO ? (a % b) + (rounded_up * b) : (a / b) - rounded_up;
    }
    return overflow ? number_overflow(j) : value_int(result);
}

static value operate_on_floats(jinja *j, operator_kind kind, double a, double b) {
    switch (kind) {
    case OPERATOR_ADD:
        return value_float(a + b);
    case OPERATOR_SUBTRACT:
        return value_float(a - b);
    case OPERATOR_MULTIPLY:
        return value_float(a * b);
    case OPERATOR_DIVIDE:
        return value_float(a / b);
    case OPERATOR_POWER:
        return isfinite(pow(a, b)) ? value_float(pow(a, b)) : RAISE(j, "a power is not a finite real number");
    default:
        break;
    }
    double remainder = fmod(a, b);
    bool rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
    if (kind == OPERATOR_MODULO)
        return value_float(copysign(rounded_up ? remainder + b : remainder, b));
    return value_float(copysign(round(((a - remainder) / b) - rounded_up), a / b));
}

static value operate_on_numbers(jinja *j, operator_kind kind, value a, value b) {
    if (kind >= OPERATOR_DIVIDE && kind <= OPERATOR_MODULO && value_real(b) == 0)
        return RAISE(j, "division by zero");
    bool whole =
        value_is_int(a) && value_is_int(b) && kind != OPERATOR_DIVIDE && (kind != OPERATOR_POWER || b.integer >= 0);
    value result = whole ? operate_on_integers(j, kind, a.integer, b.integer)
                         : operate_on_floats(j, kind, value_real(a), value_real(b));
    return value_flagged(result, a.untrusted || b.untrusted);
}

static bool is_concatenable(value v) {
    return v.kind == VALUE_STRING || value_is_array(v);
}

static value repeat(jinja *j, value v, int64_t times) {
    value result = {.kind = v.kind};
    for (; times > 0 && v.length && jinja_spend(j, 1); times--)
        result = value_concat(j, result, v);
    result.markup = v.markup;
    return result;
}

static value add_sequences(jinja *j, value a, value b) {
    if (!a.markup && !b.markup)
        return value_concat(j, a, b);
    // Adding to a string marked safe escapes the other one, even with autoescape off.
    value sum = value_concat(j, string_escape_html(j, a), string_escape_html(j, b));
    sum.markup = true;
    return sum;
}

static bool contains(jinja *j, value container, value wanted) {
    if (container.kind == VALUE_STRING)
        return string_find(j, container, string_required(j, wanted), 0) != NOT_FOUND;
    if (container.kind == VALUE_DICT)
        return dict_get(j, container, wanted).kind != VALUE_MISSING;
    value items = value_items(j, container);
    for (uint32_t i = 0; i < items.length && !j->failed; i++) {
        if (!value_equal(j, list_at(items, i), wanted))
            continue;
        if (container.kind == VALUE_GENERATOR)
            generator_give_back(container, items, i + 1);
        return true;
    }
    return false;
}

static bool compare(jinja *j, operator_kind kind, value a, value b) {
    if (kind == OPERATOR_EQUAL || kind == OPERATOR_NOT_EQUAL)
        return value_equal(j, a, b) == (kind == OPERATOR_EQUAL);
    if (kind == OPERATOR_IN || kind == OPERATOR_NOT_IN)
        return contains(j, b, a) == (kind == OPERATOR_IN);
    double order = value_order(j, a, b);
    if (order == 0)
        return kind == OPERATOR_LESS_EQUAL || kind == OPERATOR_GREATER_EQUAL;
    return kind <= OPERATOR_LESS_EQUAL ? order < 0 : order > 0;
}

value value_operate(jinja *j, operator_kind kind, value a, value b) {
    static const char symbols[][3] = {"+", "-", "*", "/", "//", "%", "**"};
    if (kind >= OPERATOR_EQUAL)
        return value_bool(compare(j, kind, a, b));
    if (kind == OPERATOR_CONCAT)
        return string_plain(value_concat(j, value_to_string(j, a), value_to_string(j, b)));
    if (value_is_number(a) && value_is_number(b))
        return operate_on_numbers(j, kind, a, b);
    if (kind == OPERATOR_ADD && a.kind == b.kind && is_concatenable(a))
        return add_sequences(j, a, b);
    if (kind == OPERATOR_MULTIPLY && is_concatenable(a) && value_is_int(b))
        return repeat(j, a, b.integer);
    if (kind == OPERATOR_MULTIPLY && is_concatenable(b) && value_is_int(a))
        return repeat(j, b, a.integer);
    if (kind == OPERATOR_MODULO && a.kind == VALUE_STRING)
        return a.markup ? UNSUPPORTED(j, "formatting a safe string is not supported") : format_percent(j, a, b);
    if (a.kind == VALUE_UNDEFINED || b.kind == VALUE_UNDEFINED)
        return value_reject(j, a.kind == VALUE_UNDEFINED ? a : b, "compute with");
    return RAISE(j, "cannot compute %s %s %s", value_type_name(a), symbols[kind], value_type_name(b));
}
