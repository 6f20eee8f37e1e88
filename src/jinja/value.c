// What Python can ask of any value: its truth, equality, order and items.
#include "jinja/value.h"

#include "jinja/strings.h"

#include <math.h>

const char *value_type_name(value v) {
    static const char names[][10] = {"nothing", "undefined", "none",      "bool",      "int",   "float",
                                     "str",     "list",      "tuple",     "dict view", "range", "generator",
                                     "method",  "dict",      "namespace", "function",  "macro", "loop"};
    return names[v.kind];
}

value value_reject(jinja *j, value v, const char *action) {
    if (v.kind == VALUE_UNDEFINED && v.length)
        return RAISE(j, "cannot %s '%.*s', which is undefined", action, STRING_ARGUMENTS(v));
    return RAISE(j, "cannot %s a value of type %s", action, value_type_name(v));
}

int64_t value_to_int(jinja *j, value v) {
    if (value_is_int(v))
        return v.integer;
    value_reject(j, v, "take an integer from");
    return 0;
}

bool value_truth(value v) {
    if (v.kind <= VALUE_NONE)
        return false;
    if (value_is_number(v))
        return value_real(v) != 0;
    if (v.kind <= VALUE_RANGE)
        return v.length > 0;
    return v.kind != VALUE_DICT || dict_count(v) > 0;
}

static double order_numbers(value a, value b) {
    if (value_is_int(a) && value_is_int(b))
        return (a.integer > b.integer) - (a.integer < b.integer);
    return value_real(a) == value_real(b) ? 0 : value_real(a) - value_real(b);
}

static uint32_t common_prefix(jinja *j, value a, value b) {
    uint32_t same = 0;
    if (!jinja_enter(j))
        return 0;
    while (same < MIN(a.length, b.length) && value_equal(j, list_at(a, same), list_at(b, same)))
        same++;
    jinja_leave(j);
    return same;
}

static bool dicts_equal(jinja *j, value a, value b) {
    if (dict_count(a) != dict_count(b) || !jinja_enter(j))
        return false;
    bool equal = true;
    for (uint32_t i = 0; equal && i < dict_count(a); i++)
        equal = value_equal(j, a.dict->entries[i].item, dict_get(j, b, a.dict->entries[i].key));
    jinja_leave(j);
    return equal;
}

bool value_equal(jinja *j, value a, value b) {
    if (!jinja_spend(j, 1))
        return false;
    if (value_is_number(a) && value_is_number(b))
        return order_numbers(a, b) == 0;
    if (a.kind != b.kind)
        return false;
    switch (a.kind) {
    case VALUE_UNDEFINED:
    case VALUE_NONE:
        return true;
    case VALUE_STRING:
        return a.length == b.length && jinja_spend(j, a.length / 64) && span_equal(string_span(a), string_span(b));
    case VALUE_LIST:
    case VALUE_TUPLE:
    case VALUE_RANGE:
        return a.length == b.length && common_prefix(j, a, b) == a.length;
    case VALUE_DICT:
        return dicts_equal(j, a, b);
    case VALUE_NAMESPACE:
        return a.dict == b.dict;
    default:
        jinja_fail(j, GNL_ERROR_UNSUPPORTED, "comparing values of type %s is not supported", value_type_name(a));
        return false;
    }
}

double value_order(jinja *j, value a, value b) {
    if (value_is_number(a) && value_is_number(b))
        return order_numbers(a, b);
    uint32_t shorter = MIN(a.length, b.length);
    double by_length = (double)a.length - (double)b.length;
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING) {
        int order = jinja_spend_bytes(j, shorter) ? memcmp(string_span(a).data, string_span(b).data, shorter) : 0;
        return order ? order : by_length;
    }
    if (a.kind != b.kind || !value_is_array(a)) {
        jinja_fail(j, GNL_ERROR_ARGUMENT, "cannot order %s and %s", value_type_name(a), value_type_name(b));
        return NAN;
    }
    uint32_t same = common_prefix(j, a, b);
    if (same == shorter || !jinja_enter(j))
        return by_length;
    double order = value_order(j, list_at(a, same), list_at(b, same));
    jinja_leave(j);
    return order;
}

bool value_iterable(value v) {
    return v.kind == VALUE_UNDEFINED || v.kind == VALUE_DICT || (v.kind >= VALUE_STRING && v.kind <= VALUE_GENERATOR);
}

value value_items(jinja *j, value v) {
    value items = EMPTY_LIST;
    if (!value_iterable(v)) {
        value_reject(j, v, "iterate over");
    } else if (v.kind == VALUE_STRING) {
        for (size_t at = 0, end = 0; at < v.length && !j->failed; at = end) {
            string_next(v, &end);
            list_push(j, &items, string_plain(value_part(v, at, end)));
        }
    } else if (v.kind == VALUE_DICT) {
        for (uint32_t i = 0; i < dict_count(v); i++)
            list_push(j, &items, v.dict->entries[i].key);
    } else if (v.kind == VALUE_GENERATOR) {
        items = list_at(v, 0);
        generator_give_back(v, items, items.length);
    } else if (v.kind != VALUE_UNDEFINED) {
        items = v.kind == VALUE_RANGE ? v : value_as(VALUE_LIST, v);
    }
    return items;
}

value value_generator(jinja *j, value list) {
    value box = EMPTY_LIST;
    list_push(j, &box, list);
    return j->failed ? UNDEFINED : value_as(VALUE_GENERATOR, box);
}

void generator_give_back(value generator, value items, uint32_t used) {
    ((value *)generator.store->data)[generator.offset] = value_part(items, used, items.length);
}
