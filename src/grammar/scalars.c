// Rules for strings, numbers, and values that a schema spells out.
#include "base/numbers.h"
#include "grammar/compiler.h"
#include "grammar/patterns.h"

#include <math.h>

enum { MAX_MULTIPLE = 1000 };

static bool takes_python_constants(const compiler *c, const conjunction *all) {
    return all->bare || c->desc->notation.python || c->desc->notation.quote;
}

// What a bare value ends at. Within quotes, an end that has a line break cannot occur.
static const char *forbidden_text(const compiler *c, bool bare) {
    const char *until = c->desc->bare ? c->desc->bare->until : NULL;
    return bare || (until && !strchr(until, '\n')) ? until : NULL;
}

// The next value that is ruled out by name, from `*index` on, or NULL.
static const json_t *next_exception(const conjunction *all, unsigned types, size_t *index) {
    size_t passed = 0;
    for (uint32_t i = 0; i < all->count; i++) {
        const json_t *list = json_object_get(all->items[i], EXCEPT);
        while (*index - passed < json_array_size(list)) {
            const json_t *value = json_array_get(list, (*index)++ - passed);
            if (value_type(value) & types)
                return value;
        }
        passed += json_array_size(list);
    }
    return NULL;
}

bool excepts_type(const conjunction *all, unsigned types) {
    return next_exception(all, types, &(size_t){0}) != NULL;
}

// ---- Strings ----

grammar_rule finish_text(compiler *c, text_desc *desc, bool unique) {
    grammar_rule made = unique ? rule_key(c->g, desc) : rule_text(c->g, desc);
    text_free(&desc->patterns);
    return made;
}

static void add_exceptions(compiler *c, const conjunction *all, text *patterns) {
    json_t *strings = json_object();
    size_t index = 0;
    for (const json_t *value; (value = next_exception(all, TYPE_STRING, &index)) && grammar_spend(c->g, 100);)
        grammar_has_memory(c->g, !json_object_set_new(strings, json_string_value(value), json_true()));
    pattern_add_none_of(patterns, strings);
    json_decref(strings);
}

text_desc describe_string(compiler *c, const conjunction *all) {
    text_desc desc = {0};
    conjunction_counts(all, "minLength", "maxLength", &desc.least, &desc.most);
    for (uint32_t i = 0; i < all->count; i++) {
        const char *pattern = json_string_value(json_object_get(all->items[i], "pattern"));
        const char *format = json_string_value(json_object_get(all->items[i], "format"));
        if (pattern && schema_takes_pattern(&c->reader, "pattern", pattern))
            pattern_add(&desc.patterns, pattern);
        if (format && !pattern_add_format(&desc.patterns, format))
            schema_refuse(&c->reader, all->items[i], GNL_ERROR_UNSUPPORTED, "format",
                          "cannot be enforced with this value; remove it");
    }
    if (excepts_type(all, TYPE_STRING))
        add_exceptions(c, all, &desc.patterns);
    pattern_add_without(&desc.patterns, forbidden_text(c, all->bare));
    return desc;
}

grammar_rule quoted_rule(compiler *c, text_desc *desc, bool unique) {
    const value_notation *notation = &c->desc->notation;
    if (notation->quote) {
        pattern_add_without(&desc->patterns, notation->quote);
        return GRAMMAR_SEQUENCE(c->g, c->quote, finish_text(c, desc, unique), c->quote);
    }
    grammar_rule single = 0;
    if (notation->python) {
        desc->quoting = QUOTING_PYTHON_SINGLE;
        single = GRAMMAR_SEQUENCE(c->g, word(c, "'"), unique ? rule_key(c->g, desc) : rule_text(c->g, desc));
    }
    desc->quoting = notation->python ? QUOTING_PYTHON_DOUBLE : QUOTING_JSON;
    grammar_rule usual = GRAMMAR_SEQUENCE(c->g, c->quote, finish_text(c, desc, unique));
    return single ? GRAMMAR_CHOICE(c->g, usual, single) : usual;
}

static grammar_rule enclose_string(compiler *c, grammar_rule inside) {
    return GRAMMAR_SEQUENCE(c->g, c->desc->bare->before_string, inside, c->desc->bare->after_string);
}

grammar_rule string_rule(compiler *c, const conjunction *all) {
    text_desc desc = describe_string(c, all);
    return all->bare ? enclose_string(c, finish_text(c, &desc, false)) : quoted_rule(c, &desc, false);
}

// ---- Numbers ----

// 0 if there is no "multipleOf".
static uint32_t common_multiple(compiler *c, const conjunction *all) {
    uint32_t multiple = 0;
    for (uint32_t i = 0; i < all->count; i++) {
        const json_t *given = json_object_get(all->items[i], "multipleOf");
        if (!given)
            continue;
        double divisor = json_number_value(given);
        uint32_t step = MAX(multiple, 1);
        for (multiple = step; multiple <= MAX_MULTIPLE && fmod(multiple, divisor) != 0;)
            multiple += step;
        grammar_spend(c->g, 4 * multiple);
        // Validators divide in floating point, and find that 0.07 is no multiple of 0.01.
        if (divisor < 1 || divisor != floor(divisor) || multiple > MAX_MULTIPLE)
            return schema_refuse(&c->reader, all->items[i], GNL_ERROR_UNSUPPORTED, "multipleOf",
                                 "can be enforced only for whole numbers up to 1000; remove it");
    }
    return multiple;
}

static grammar_rule range_rule(compiler *c, const conjunction *all, double least, double most, bool unique) {
    text_desc desc = {.most = GRAMMAR_UNBOUNDED, .multiple = common_multiple(c, all)};
    // Few enough digits for a division to be exact.
    double largest = desc.multiple ? 1e15 - 1 : INFINITY;
    pattern_add_number(&desc.patterns, fmax(least, -largest), fmin(most, largest),
                       desc.multiple || all->excluded & TYPE_FRACTION);
    // Likewise for a double to keep the fraction.
    if (all->excluded & TYPE_INTEGER)
        pattern_add(&desc.patterns, "^-?\\d{1,7}\\.\\d{0,7}[1-9]$");
    if (unique)
        pattern_add(&desc.patterns, "^(?!-0)");
    return finish_text(c, &desc, unique);
}

// The ranges between the numbers that are ruled out by name.
grammar_rule number_rule(compiler *c, const conjunction *all, bool unique) {
    double least, most;
    conjunction_bounds(all, &least, &most);
    for (grammar_rule made = 0; !c->g->failure.status;) {
        double gap = INFINITY;
        size_t index = 0;
        for (const json_t *value; (value = next_exception(all, TYPE_NUMBER, &index)) && grammar_spend(c->g, 30);)
            gap = json_number_value(value) >= least ? fmin(gap, json_number_value(value)) : gap;
        bool last = gap > most || isinf(gap);
        grammar_rule range = range_rule(c, all, least, last ? most : nextafter(gap, -INFINITY), unique);
        made = made ? GRAMMAR_CHOICE(c->g, made, range) : range;
        if (last)
            return made;
        least = nextafter(gap, INFINITY);
    }
    return 0;
}

// ---- Values that are spelled out ----

// Whether it also satisfies the keywords for its type.
static bool admits(compiler *c, const conjunction *all, const json_t *value) {
    if (json_is_string(value)) {
        if (!(all->hinted & TYPE_STRING) && !conjunction_find(all, "format") && !forbidden_text(c, all->bare) &&
            !excepts_type(all, TYPE_STRING))
            return true;
        text_desc desc = describe_string(c, all);
        grammar_rule string = finish_text(c, &desc, false);
        span bytes = {json_string_value(value), json_string_length(value)};
        return string && grammar_spend(c->g, 2 * bytes.length) &&
               automaton_matches(c->g->rules[string].automaton, bytes);
    }
    if (json_is_number(value) && all->hinted & TYPE_NUMBER) {
        double least, most, number = json_number_value(value);
        conjunction_bounds(all, &least, &most);
        uint32_t multiple = common_multiple(c, all);
        if (fabs(number) >= 0x1p53) // it may have been rounded
            return !multiple && number > least && number < most;
        return number >= least && number <= most && (!multiple || fmod(number, multiple) == 0);
    }
    unsigned unchecked = c->desc->notation.quote ? TYPE_ANY : all->hinted;
    if ((json_is_array(value) && unchecked & TYPE_ARRAY) || (json_is_object(value) && unchecked & TYPE_OBJECT))
        schema_refuse(&c->reader, all->items[0], GNL_ERROR_UNSUPPORTED, "enum",
                      "or \"const\" with an array or an object cannot be enforced here; describe its parts");
    return true;
}

// The value's JSON, in the grammar's memory.
static span spell(compiler *c, const json_t *value) {
    size_t flags = JSON_ENCODE_ANY | JSON_COMPACT;
    // 0.1, and not 0.10000000000000001.
    char brief[32] = {0};
    if (json_is_real(value) && json_dumpb(value, brief, sizeof brief - 1, flags | JSON_REAL_PRECISION(15))) {
        json_t *parsed = json_loads(brief, JSON_DECODE_ANY, NULL);
        flags |= json_equal(parsed, value) ? JSON_REAL_PRECISION(15) : 0;
        json_decref(parsed);
    }
    size_t length = json_dumpb(value, NULL, 0, flags);
    char *bytes = grammar_alloc(c->g, length, 1);
    grammar_has_memory(c->g, bytes && length && json_dumpb(value, bytes, length, flags) == length);
    return (span){bytes, length};
}

static span copy_between(compiler *c, const char *quote, const json_t *string) {
    size_t edge = strlen(quote), length = json_string_length(string);
    char *bytes = grammar_alloc(c->g, length + 2 * edge, 1);
    if (bytes) {
        memset(bytes, *quote, length + 2 * edge);
        memcpy(bytes + edge, json_string_value(string), length);
    }
    return (span){bytes, length + 2 * edge};
}

// As Python spells it, where that differs from JSON and needs no escape. Otherwise `data` is NULL.
static span spell_in_python(compiler *c, const conjunction *all, const json_t *value) {
    if ((json_is_boolean(value) || json_is_null(value)) && takes_python_constants(c, all))
        return span_of(json_is_null(value) ? "None" : json_is_true(value) ? "True" : "False");
    const char *bytes = c->desc->notation.python ? json_string_value(value) : NULL;
    for (size_t i = 0; bytes && i < json_string_length(value); i++)
        if ((uint8_t)bytes[i] < ' ' || bytes[i] == '\\' || bytes[i] == '\'')
            return (span){0};
    return bytes ? copy_between(c, "'", value) : (span){0};
}

grammar_rule values_rule(compiler *c, const conjunction *all, const json_t *values, size_t first, size_t count) {
    // Strings that have no quotes of their own fill the words from the end.
    size_t room = takes_python_constants(c, all) ? 2 * count : count, spelled = 0, raw = room;
    span *words = grammar_alloc(c->g, room, sizeof *words);
    for (size_t i = first; words && i < first + count && grammar_spend(c->g, 100); i++) {
        const json_t *value = json_array_get(values, i);
        if (!admits(c, all, value))
            continue;
        if (json_is_string(value) && (all->bare || c->desc->notation.quote)) {
            words[--raw] = copy_between(c, "", value);
            continue;
        }
        words[spelled++] = spell(c, value);
        span python = spell_in_python(c, all, value);
        if (python.data)
            words[spelled++] = python;
    }
    grammar_rule others = enclose_other(c, all, rule_words(c->g, words, spelled));
    if (!words || raw == room)
        return others;
    grammar_rule strings = rule_words(c->g, words + raw, room - raw);
    return GRAMMAR_CHOICE(c->g, others,
                          all->bare ? enclose_string(c, strings) : GRAMMAR_SEQUENCE(c->g, c->quote, strings, c->quote));
}

grammar_rule constants_rule(compiler *c, const conjunction *all, unsigned types) {
    json_t *constants[] = {json_null(), json_true(), json_false()}, *values = json_array();
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        size_t index = 0;
        const json_t *excepted = NULL;
        do
            excepted = next_exception(all, TYPE_NULL | TYPE_BOOLEAN, &index);
        while (excepted && excepted != constants[i]);
        if (!excepted && types & value_type(constants[i]))
            grammar_has_memory(c->g, !json_array_append(values, constants[i]));
    }
    grammar_rule made = values_rule(c, all, values, 0, json_array_size(values));
    json_decref(values);
    return made;
}

grammar_rule key_rule(compiler *c, const conjunction *names, const char *name) {
    json_t *list = json_pack("[s]", name);
    const json_t *string = json_array_get(list, 0);
    grammar_rule made = 0;
    if (grammar_has_memory(c->g, list != NULL) && admits(c, names, string)) {
        span quoted = spell(c, string);
        if (c->desc->notation.quote)
            made = word(c, name);
        else if (c->desc->notation.python)
            made = values_rule(c, names, list, 0, 1);
        else if (quoted.data)
            made = grammar_literal(c->g, (span){quoted.data + 1, quoted.length - 1});
    }
    json_decref(list);
    return made;
}
