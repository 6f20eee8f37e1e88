// Attributes, items and slices.
#include "jinja/operators.h"

#include "jinja/builtins.h"
#include "jinja/evaluator.h"

static value undefined_named(value key) {
    return key.kind == VALUE_STRING ? value_as(VALUE_UNDEFINED, string_plain(key)) : UNDEFINED;
}

// What Python's getattr finds, or MISSING.
static value own_attribute(jinja *j, value v, value name) {
    if (v.kind == VALUE_NAMESPACE)
        return dict_get(j, v, name);
    return v.kind == VALUE_LOOP ? loop_attribute(j, v, name) : method_of(j, v, name);
}

value value_attribute(jinja *j, value v, value name) {
    if (v.kind == VALUE_UNDEFINED)
        return value_reject(j, v, "look inside");
    value found = own_attribute(j, v, name);
    if (found.kind == VALUE_MISSING && v.kind == VALUE_DICT)
        found = dict_get(j, v, name);
    return value_or(found, undefined_named(name));
}

static value character_at(jinja *j, value s, int64_t index) {
    size_t start = string_offset(j, s, index);
    if (start == s.length || (index < -1 && string_offset(j, s, index + 1) == 0))
        return UNDEFINED;
    size_t end = start;
    string_next(s, &end);
    return value_part(s, start, end);
}

static bool has_positions(value v) {
    return value_is_array(v) || v.kind == VALUE_RANGE || v.kind == VALUE_STRING;
}

value value_item(jinja *j, value v, value key) {
    if (v.kind == VALUE_UNDEFINED)
        return value_reject(j, v, "look inside");
    if (has_positions(v) && value_is_int(key)) {
        if (v.kind == VALUE_STRING)
            return character_at(j, v, key.integer);
        int64_t index = key.integer < 0 ? key.integer + v.length : key.integer;
        return index >= 0 && index < v.length ? list_at(v, (size_t)index) : UNDEFINED;
    }
    value found = MISSING;
    if (v.kind == VALUE_DICT && value_hashable(j, key))
        found = dict_get(j, v, key);
    if (found.kind == VALUE_MISSING && key.kind == VALUE_STRING)
        found = own_attribute(j, v, key);
    return value_or(found, undefined_named(key));
}

static int64_t clamp_bound(value bound, int64_t length, bool backwards, bool is_start) {
    int64_t least = backwards ? -1 : 0;
    if (!value_given(bound))
        return is_start == backwards ? least + length : least;
    return bound.integer < 0 ? MAX(bound.integer + length, least) : MIN(bound.integer, least + length);
}

static value slice_range(jinja *j, value range, int64_t first, int64_t end, int64_t step) {
    int64_t count = step < 0 ? CEIL_DIV(first - end, -step) : CEIL_DIV(end - first, step);
    if (count <= 0)
        return (value){.kind = VALUE_RANGE};
    range.integer = list_at(range, (size_t)first).integer;
    range.length = (uint32_t)count;
    return __builtin_mul_overflow(range.stride, step, &range.stride)
               ? UNSUPPORTED(j, "range steps beyond 32 bits are not supported")
               : range;
}

static value slice_with_step(jinja *j, value v, value start, value stop, int64_t step) {
    value items = value_items(j, v);
    value picked = v.kind == VALUE_TUPLE ? value_as(VALUE_TUPLE, EMPTY_LIST) : EMPTY_LIST;
    int64_t first = clamp_bound(start, items.length, step < 0, true);
    int64_t end = clamp_bound(stop, items.length, step < 0, false);
    if (v.kind == VALUE_RANGE)
        return slice_range(j, v, first, end, step);
    for (int64_t i = first; step < 0 ? i > end : i < end; i += step)
        list_push(j, &picked, list_at(items, (size_t)i));
    if (v.kind == VALUE_STRING) {
        picked = string_join(j, EMPTY_STRING, picked);
        picked.markup = v.markup;
    }
    return picked;
}

value value_slice(jinja *j, value v, value start, value stop, value step) {
    if (!has_positions(v))
        return value_reject(j, v, "slice");
    int64_t first = value_given(start) ? value_to_int(j, start) : 0;
    int64_t last = value_given(stop) ? value_to_int(j, stop) : 0;
    int64_t stride = value_given(step) ? value_to_int(j, step) : 1;
    if (j->failed || !stride)
        return RAISE(j, "the step of a slice cannot be zero");
    if (stride != 1 || v.kind == VALUE_RANGE)
        return slice_with_step(j, v, start, stop, MAX(MIN(stride, INT32_MAX), -INT32_MAX));
    if (v.kind == VALUE_STRING) {
        first = (int64_t)string_offset(j, v, first);
        last = value_given(stop) ? (int64_t)string_offset(j, v, last) : v.length;
    } else {
        first = clamp_bound(start, v.length, false, true);
        last = clamp_bound(stop, v.length, false, false);
    }
    return value_part(v, (size_t)first, (size_t)MAX(first, last));
}
