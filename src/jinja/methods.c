// The methods of Python's strings, lists and dicts.
#include "jinja/builtins.h"

#include "jinja/evaluator.h"
#include "jinja/operators.h"

#include <utf8proc.h>

enum { FIND_LAST = 1, FIND_OR_RAISE = 2 };
enum { ALL_SPACE, ALL_DIGITS, ALL_LETTERS };
enum { DICT_KEYS, DICT_VALUES, DICT_ITEMS };
enum { LOOKUP_STEPS = 16 };

static value method_strip(jinja *j, const call *c) {
    return string_strip(j, c->self, c->arguments[0], c->variant);
}

static value method_case(jinja *j, const call *c) {
    return string_change_case(j, c->self, (letter_case)c->variant);
}

static value method_has_case(jinja *j, const call *c) {
    return value_bool(string_has_case(j, c->self, (letter_case)c->variant));
}

static value method_all(jinja *j, const call *c) {
    bool all = c->self.length > 0;
    for (size_t at = 0; all && at < c->self.length && jinja_spend(j, 1);) {
        int32_t code = string_next(c->self, &at);
        utf8proc_category_t category = utf8proc_category(code);
        if (c->variant == ALL_DIGITS && category == UTF8PROC_CATEGORY_NO)
            return UNSUPPORTED(j, "isdigit is not supported for fractions, superscripts and the like");
        if (c->variant == ALL_LETTERS)
            all = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
        else
            all = c->variant == ALL_SPACE ? unicode_is_space(code) : category == UTF8PROC_CATEGORY_ND;
    }
    return value_bool(all);
}

static value method_split(jinja *j, const call *c) {
    int64_t limit = value_to_int(j, value_or(c->arguments[1], value_int(-1)));
    return string_split(j, c->self, c->arguments[0], limit, c->variant == SIDE_RIGHT);
}

static value method_lines(jinja *j, const call *c) {
    return string_lines(j, c->self, value_truth(c->arguments[0]));
}

static value method_partition(jinja *j, const call *c) {
    value s = c->self;
    value separator = string_required(j, c->arguments[0]);
    if (!separator.length)
        return RAISE(j, "cannot split at an empty separator");
    size_t start = c->variant == SIDE_RIGHT ? string_find_last(j, s, separator) : string_find(j, s, separator, 0);
    size_t end = start + separator.length;
    if (start == NOT_FOUND)
        start = end = c->variant == SIDE_RIGHT ? 0 : s.length;
    value parts = list_pair(j, value_part(s, 0, start), value_part(s, start, end));
    list_push(j, &parts, value_part(s, end, s.length));
    return parts;
}

static value method_replace(jinja *j, const call *c) {
    return string_replace(j, c->self, string_required(j, c->arguments[0]), string_required(j, c->arguments[1]),
                          value_to_int(j, value_or(c->arguments[2], value_int(-1))));
}

static value method_join(jinja *j, const call *c) {
    return string_join(j, c->self, value_items(j, c->arguments[0]));
}

static value method_format(jinja *j, const call *c) {
    return format_braces(j, c->self, c->rest, c->keywords);
}

// The part of the string between the optional second and third arguments.
static value searched_part(jinja *j, const call *c) {
    if (value_given(c->arguments[1]) && !value_truth(c->arguments[0]))
        jinja_fail(j, GNL_ERROR_UNSUPPORTED, "searching for an empty string from a position is not supported");
    value part = value_slice(j, c->self, c->arguments[1], c->arguments[2], NONE);
    return j->failed ? value_part(c->self, 0, 0) : part;
}

static bool has_affix(jinja *j, value s, value affix, int side) {
    affix = string_required(j, affix);
    size_t start = side == SIDE_LEFT ? 0 : s.length - affix.length;
    return affix.length <= s.length && value_equal(j, value_part(s, start, start + affix.length), affix);
}

static value method_has_affix(jinja *j, const call *c) {
    value part = searched_part(j, c);
    value affixes = c->arguments[0];
    if (affixes.kind != VALUE_TUPLE)
        return value_bool(has_affix(j, part, affixes, c->variant));
    bool found = false;
    for (uint32_t i = 0; !found && i < affixes.length && jinja_spend(j, 1); i++)
        found = has_affix(j, part, list_at(affixes, i), c->variant);
    return value_bool(found);
}

static value method_remove_affix(jinja *j, const call *c) {
    uint32_t removed = has_affix(j, c->self, c->arguments[0], c->variant) ? c->arguments[0].length : 0;
    size_t start = c->variant == SIDE_LEFT ? removed : 0;
    return value_part(c->self, start, start + c->self.length - removed);
}

static value method_find(jinja *j, const call *c) {
    value part = searched_part(j, c);
    value needle = string_required(j, c->arguments[0]);
    size_t at = c->variant & FIND_LAST ? string_find_last(j, part, needle) : string_find(j, part, needle, 0);
    if (at == NOT_FOUND)
        return c->variant & FIND_OR_RAISE ? RAISE(j, "a substring was not found") : value_int(-1);
    return value_int((int64_t)string_characters(j, value_part(c->self, 0, part.offset - c->self.offset + at)));
}

static value method_count(jinja *j, const call *c) {
    value part = searched_part(j, c);
    value needle = string_required(j, c->arguments[0]);
    if (!needle.length)
        return value_int((int64_t)string_characters(j, part) + 1);
    int64_t count = 0;
    for (size_t at = 0; (at = string_find(j, part, needle, at)) != NOT_FOUND; at += needle.length)
        count++;
    return value_int(count);
}

static value method_search_list(jinja *j, const call *c) {
    int64_t count = 0;
    for (uint32_t i = 0; i < c->self.length && !j->failed; i++) {
        count += value_equal(j, list_at(c->self, i), c->arguments[0]);
        if (count && c->variant == FIND_OR_RAISE)
            return value_int(i);
    }
    return c->variant == FIND_OR_RAISE ? RAISE(j, "an item is not in the list") : value_int(count);
}

static value method_copy(jinja *j, const call *c) {
    (void)j;
    return c->self;
}

static value method_get(jinja *j, const call *c) {
    return value_or(dict_get(j, c->self, c->arguments[0]), value_or(c->arguments[1], NONE));
}

static value method_view(jinja *j, const call *c) {
    value items = c->variant == DICT_ITEMS ? dict_pairs(j, c->self) : EMPTY_LIST;
    for (uint32_t i = 0; c->variant != DICT_ITEMS && i < dict_count(c->self); i++) {
        const dict_entry *entry = &c->self.dict->entries[i];
        list_push(j, &items, c->variant == DICT_KEYS ? entry->key : entry->item);
    }
    return value_as(VALUE_VIEW, items);
}

// A row with no function lists methods that exist in Python but not here: a template can still see them.
static const builtin string_methods[] = {
    {"strip ", "chars ", method_strip, 0, SIDE_BOTH},
    {"lstrip ", "chars ", method_strip, 0, SIDE_LEFT},
    {"rstrip ", "chars ", method_strip, 0, SIDE_RIGHT},
    {"split ", "sep maxsplit ", method_split, 0, SIDE_LEFT},
    {"rsplit ", "sep maxsplit ", method_split, 0, SIDE_RIGHT},
    {"startswith ", "prefix start end ", method_has_affix, 1, SIDE_LEFT},
    {"endswith ", "suffix start end ", method_has_affix, 1, SIDE_RIGHT},
    {"replace ", "old new count ", method_replace, 2, 0},
    {"lower ", "", method_case, 0, CASE_LOWER},
    {"upper ", "", method_case, 0, CASE_UPPER},
    {"capitalize ", "", method_case, 0, CASE_CAPITAL},
    {"title ", "", method_case, 0, CASE_TITLE},
    {"islower ", "", method_has_case, 0, CASE_LOWER},
    {"isupper ", "", method_has_case, 0, CASE_UPPER},
    {"isspace ", "", method_all, 0, ALL_SPACE},
    {"isdigit ", "", method_all, 0, ALL_DIGITS},
    {"isalpha ", "", method_all, 0, ALL_LETTERS},
    {"splitlines ", "keepends ", method_lines, 0, 0},
    {"partition ", "sep ", method_partition, 1, SIDE_LEFT},
    {"rpartition ", "sep ", method_partition, 1, SIDE_RIGHT},
    {"removeprefix ", "prefix ", method_remove_affix, 1, SIDE_LEFT},
    {"removesuffix ", "suffix ", method_remove_affix, 1, SIDE_RIGHT},
    {"find ", "sub start end ", method_find, 1, 0},
    {"rfind ", "sub start end ", method_find, 1, FIND_LAST},
    {"index ", "sub start end ", method_find, 1, FIND_OR_RAISE},
    {"rindex ", "sub start end ", method_find, 1, FIND_LAST | FIND_OR_RAISE},
    {"count ", "sub start end ", method_count, 1, 0},
    {"join ", "iterable ", method_join, 1, 0},
    {"format ", NULL, method_format, 0, 0},
    {"casefold center encode expandtabs format_map isalnum isascii isdecimal isidentifier isnumeric isprintable "
     "istitle ljust maketrans rjust swapcase translate zfill ",
     NULL, NULL, 0, 0},
    {0},
};

static const builtin list_methods[] = {
    {"count ", "value ", method_search_list, 1, 0},
    {"index ", "value ", method_search_list, 1, FIND_OR_RAISE},
    {"copy ", "", method_copy, 0, 0},
    {0},
};

static const builtin dict_methods[] = {
    {"get ", "key default ", method_get, 1, 0},
    {"items ", "", method_view, 0, DICT_ITEMS},
    {"keys ", "", method_view, 0, DICT_KEYS},
    {"values ", "", method_view, 0, DICT_VALUES},
    {"copy ", "", method_copy, 0, 0},
    {"fromkeys ", NULL, NULL, 0, 0},
    {0},
};

static const builtin *find_method(jinja *j, value self, value name) {
    jinja_spend(j, self.kind == VALUE_STRING ? LOOKUP_STEPS : LOOKUP_STEPS / 4);
    if (self.kind == VALUE_STRING)
        return builtin_named(string_methods, string_span(name));
    if (self.kind == VALUE_DICT)
        return builtin_named(dict_methods, string_span(name));
    return value_is_array(self) || self.kind == VALUE_RANGE ? builtin_named(list_methods, string_span(name)) : NULL;
}

// The sandbox hides the methods that would change a dict, and with them any item of the same name.
static const char hidden_methods[] = "clear pop popitem setdefault update ";

bool is_dict_method(span name) {
    return words_include(hidden_methods, name) || builtin_named(dict_methods, name);
}

value method_of(jinja *j, value self, value name) {
    if (self.kind == VALUE_DICT && words_include(hidden_methods, string_span(name)))
        return value_as(VALUE_UNDEFINED, string_plain(name));
    if (!find_method(j, self, name))
        return MISSING;
    value bound = list_pair(j, self, name);
    return j->failed ? UNDEFINED : value_as(VALUE_METHOD, bound);
}

value method_call(jinja *j, value method, value arguments, value keywords) {
    value self = list_at(method, 0);
    value name = list_at(method, 1);
    if (self.kind == VALUE_LOOP)
        return loop_call_method(j, self, name, arguments);
    const builtin *found = find_method(j, self, name);
    bool escapes_arguments = self.markup && words_include("replace join format ", string_span(name));
    if (!found || !found->run || escapes_arguments)
        return UNSUPPORTED(j, "the method '%.*s' is not supported%s", STRING_ARGUMENTS(name),
                           self.markup ? " on a safe string" : "");
    return builtin_call(j, found, self, arguments, keywords);
}
