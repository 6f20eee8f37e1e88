// Filters of lists, dicts and other things with items. Those that are lazy in jinja2 give a generator here too,
// because a generator is always true, has no length and can be read only once.
#include "jinja/builtins.h"

#include "jinja/operators.h"

enum { KEEP_MATCHES = 1, BY_ATTRIBUTE = 2 };
enum { LOOKUP_STEPS = 40 }; // to find a filter or test by name

value value_to_list(jinja *j, value v) {
    value items = value_items(j, v);
    if (items.kind == VALUE_LIST)
        return items;
    value list = EMPTY_LIST;
    for (uint32_t i = 0; i < items.length; i++)
        list_push(j, &list, list_at(items, i));
    return list;
}

// A merge sort, since qsort is not stable and comparisons here can fail.
value list_sorted(jinja *j, value items, value keys, bool descending) {
    size_t count = items.length;
    uint32_t *order = jinja_alloc(j, (uint64_t)count * 2 * sizeof *order);
    if (!order)
        return EMPTY_LIST;
    uint32_t *merged = order + count;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    for (size_t width = 1; width < count && jinja_spend(j, count); width *= 2) {
        for (size_t start = 0; start < count; start += 2 * width) {
            size_t middle = MIN(start + width, count);
            size_t end = MIN(middle + width, count);
            for (size_t left = start, right = middle, at = start; at < end; at++) {
                bool take_right = left == middle;
                if (left < middle && right < end) {
                    double sign = value_order(j, list_at(keys, order[right]), list_at(keys, order[left]));
                    take_right = descending ? sign > 0 : sign < 0;
                }
                merged[at] = order[take_right ? right++ : left++];
            }
        }
        memcpy(order, merged, count * sizeof *order);
    }
    value sorted = EMPTY_LIST;
    for (size_t i = 0; i < count; i++)
        list_push(j, &sorted, list_at(items, order[i]));
    return sorted;
}

// The steps of an attribute such as "function.name" or "pair.0".
static value path_of(jinja *j, value attribute) {
    value path = EMPTY_LIST;
    if (attribute.kind != VALUE_STRING) {
        if (value_given(attribute))
            list_push(j, &path, attribute);
        return path;
    }
    value parts = string_split(j, attribute, string_create(j, span_of("."), false), -1, false);
    for (uint32_t i = 0; i < parts.length; i++) {
        value part = list_at(parts, i);
        char first = string_span(part).data[0];
        bool numeric = first >= '0' && first <= '9';
        list_push(j, &path, numeric ? value_or(number_parse_int(j, string_span(part), 10), part) : part);
    }
    return path;
}

// Each item's attribute, or the item itself when none is given.
static value attributes_of(jinja *j, value items, value attribute, value fallback, bool fold_case) {
    value path = path_of(j, attribute);
    value found = EMPTY_LIST;
    for (uint32_t i = 0; i < items.length && !j->failed; i++) {
        value item = list_at(items, i);
        for (uint32_t step = 0; step < path.length && jinja_spend(j, 1); step++) {
            item = value_item(j, item, list_at(path, step));
            if (item.kind == VALUE_UNDEFINED && value_given(fallback))
                item = fallback;
        }
        list_push(j, &found, fold_case && item.kind == VALUE_STRING ? string_change_case(j, item, CASE_LOWER) : item);
    }
    return found;
}

static value filter_length(jinja *j, const call *c) {
    value v = c->self;
    if (!value_iterable(v) || v.kind == VALUE_GENERATOR)
        return value_reject(j, v, "take the length of");
    if (v.kind == VALUE_STRING)
        return value_int((int64_t)string_characters(j, v));
    return value_int(v.kind == VALUE_DICT ? dict_count(v) : value_items(j, v).length);
}

static value filter_list(jinja *j, const call *c) {
    return value_to_list(j, c->self);
}

static value filter_end(jinja *j, const call *c) {
    bool last = c->variant;
    if (c->self.kind == VALUE_STRING)
        return value_item(j, last ? c->self : string_plain(c->self), value_int(last ? -1 : 0));
    if (last && c->self.kind == VALUE_GENERATOR)
        return value_reject(j, c->self, "take the last item of");
    value items = value_items(j, c->self);
    if (!items.length)
        return UNDEFINED;
    if (c->self.kind == VALUE_GENERATOR)
        generator_give_back(c->self, items, 1);
    return list_at(items, last ? items.length - 1 : 0);
}

static value filter_reverse(jinja *j, const call *c) {
    bool is_text = c->self.kind == VALUE_STRING;
    value reversed = value_slice(j, is_text ? c->self : value_items(j, c->self), NONE, NONE, value_int(-1));
    return is_text || c->self.kind == VALUE_GENERATOR ? reversed : value_generator(j, reversed);
}

static value filter_join(jinja *j, const call *c) {
    value items = attributes_of(j, value_items(j, c->self), c->arguments[1], MISSING, false);
    value strings = EMPTY_LIST;
    for (uint32_t i = 0; i < items.length; i++)
        list_push(j, &strings, value_to_string(j, list_at(items, i)));
    return string_join(j, value_to_string(j, c->arguments[0]), strings);
}

static value filter_items(jinja *j, const call *c) {
    if (c->self.kind != VALUE_DICT && c->self.kind != VALUE_UNDEFINED)
        return value_reject(j, c->self, "take item pairs from");
    return value_generator(j, c->self.kind == VALUE_DICT ? dict_pairs(j, c->self) : EMPTY_LIST);
}

static value filter_dictsort(jinja *j, const call *c) {
    if (c->self.kind != VALUE_DICT)
        return value_reject(j, c->self, "take item pairs from");
    value by = c->arguments[1];
    if (by.kind != VALUE_MISSING && !words_include("key value ", string_span(string_required(j, by))))
        return RAISE(j, "dictsort sorts by key or by value");
    value pairs = dict_pairs(j, c->self);
    value keys = attributes_of(j, pairs, value_int(string_is(by, "value")), MISSING, !value_truth(c->arguments[0]));
    return list_sorted(j, pairs, keys, value_truth(c->arguments[2]));
}

static value filter_sort(jinja *j, const call *c) {
    value items = value_items(j, c->self);
    value attributes = EMPTY_LIST;
    if (c->arguments[2].kind == VALUE_STRING)
        attributes = string_split(j, c->arguments[2], string_create(j, span_of(","), false), -1, false);
    else
        list_push(j, &attributes, value_or(c->arguments[2], NONE));
    value columns = EMPTY_LIST;
    for (uint32_t i = 0; i < attributes.length; i++)
        list_push(j, &columns, attributes_of(j, items, list_at(attributes, i), MISSING, !value_truth(c->arguments[1])));
    value keys = EMPTY_LIST;
    for (uint32_t i = 0; i < items.length && !j->failed; i++) {
        value key = EMPTY_LIST;
        for (uint32_t column = 0; column < columns.length; column++)
            list_push(j, &key, list_at(list_at(columns, column), i));
        list_push(j, &keys, key);
    }
    return list_sorted(j, items, keys, value_truth(c->arguments[0]));
}

static value filter_unique(jinja *j, const call *c) {
    value items = value_items(j, c->self);
    value keys = attributes_of(j, items, c->arguments[1], MISSING, !value_truth(c->arguments[0]));
    value seen = EMPTY_DICT;
    value kept = EMPTY_LIST;
    for (uint32_t i = 0; i < keys.length; i++) {
        dict_put(j, &seen, list_at(keys, i), NONE);
        if (dict_count(seen) > kept.length)
            list_push(j, &kept, list_at(items, i));
    }
    return value_generator(j, kept);
}

static value filter_extreme(jinja *j, const call *c) {
    value items = value_items(j, c->self);
    value keys = attributes_of(j, items, c->arguments[1], MISSING, !value_truth(c->arguments[0]));
    uint32_t best = 0;
    for (uint32_t i = 1; i < keys.length; i++)
        if (value_truth(value_operate(j, (operator_kind)c->variant, list_at(keys, i), list_at(keys, best))))
            best = i;
    return items.length ? list_at(items, best) : UNDEFINED;
}

static value filter_sum(jinja *j, const call *c) {
    value terms = attributes_of(j, value_items(j, c->self), c->arguments[0], MISSING, false);
    value sum = value_or(c->arguments[1], value_int(0));
    if (sum.kind == VALUE_STRING)
        return value_reject(j, sum, "sum");
    for (uint32_t i = 0; i < terms.length; i++)
        sum = value_operate(j, OPERATOR_ADD, sum, list_at(terms, i));
    return sum;
}

// Gives each item to the filter or test that the argument at `position` names, with the arguments after it.
static value apply_named(jinja *j, const call *c, value items, uint32_t position, const builtin *(*find)(span name)) {
    value name = string_required(j, list_at(c->rest, position));
    const builtin *applied = find(string_span(name));
    if (!applied)
        return value_items(j, UNSUPPORTED(j, "the filter or test '%.*s' is not supported", STRING_ARGUMENTS(name)));
    value arguments = value_part(c->rest, position + 1, c->rest.length);
    value results = EMPTY_LIST;
    jinja_spend(j, LOOKUP_STEPS);
    for (uint32_t i = 0; i < items.length && !j->failed; i++)
        list_push(j, &results, builtin_call(j, applied, list_at(items, i), arguments, c->keywords));
    return results;
}

static value filter_map(jinja *j, const call *c) {
    value items = value_truth(c->self) ? value_items(j, c->self) : EMPTY_LIST;
    if (c->rest.length)
        return value_generator(j, apply_named(j, c, items, 0, filter_named));
    value attribute = dict_get(j, c->keywords, string_create(j, span_of("attribute"), false));
    value fallback = dict_get(j, c->keywords, string_create(j, span_of("default"), false));
    if (attribute.kind == VALUE_MISSING || dict_count(c->keywords) != 1U + (fallback.kind != VALUE_MISSING))
        return RAISE(j, "map takes a filter, or an attribute and a default");
    return value_generator(j, attributes_of(j, items, attribute, fallback, false));
}

static value filter_select(jinja *j, const call *c) {
    value items = value_truth(c->self) ? value_items(j, c->self) : EMPTY_LIST;
    uint32_t test_position = (c->variant & BY_ATTRIBUTE) != 0;
    if (c->rest.length < test_position)
        return RAISE(j, "selectattr and rejectattr need an attribute");
    value verdicts = test_position ? attributes_of(j, items, list_at(c->rest, 0), MISSING, false) : items;
    if (c->rest.length > test_position)
        verdicts = apply_named(j, c, verdicts, test_position, test_named);
    value kept = EMPTY_LIST;
    for (uint32_t i = 0; i < verdicts.length && jinja_spend(j, 1); i++)
        if (value_truth(list_at(verdicts, i)) == (c->variant & KEEP_MATCHES))
            list_push(j, &kept, list_at(items, i));
    return value_generator(j, kept);
}

const builtin *sequence_filter_named(span name) {
    static const builtin filters[] = {
        {"length count ", "", filter_length, 0, 0},
        {"list ", "", filter_list, 0, 0},
        {"first ", "", filter_end, 0, false},
        {"last ", "", filter_end, 0, true},
        {"reverse ", "", filter_reverse, 0, 0},
        {"join ", "d attribute ", filter_join, 0, 0},
        {"items ", "", filter_items, 0, 0},
        {"dictsort ", "case_sensitive by reverse ", filter_dictsort, 0, 0},
        {"sort ", "reverse case_sensitive attribute ", filter_sort, 0, 0},
        {"unique ", "case_sensitive attribute ", filter_unique, 0, 0},
        {"min ", "case_sensitive attribute ", filter_extreme, 0, OPERATOR_LESS},
        {"max ", "case_sensitive attribute ", filter_extreme, 0, OPERATOR_GREATER},
        {"sum ", "attribute start ", filter_sum, 0, 0},
        {"map ", NULL, filter_map, 0, 0},
        {"select ", NULL, filter_select, 0, KEEP_MATCHES},
        {"reject ", NULL, filter_select, 0, 0},
        {"selectattr ", NULL, filter_select, 0, BY_ATTRIBUTE | KEEP_MATCHES},
        {"rejectattr ", NULL, filter_select, 0, BY_ATTRIBUTE},
        {0},
    };
    return builtin_named(filters, name);
}
