// Compiles a JSON schema. Each distinct conjunction becomes one rule, from a queue, so recursion needs no special care.
#include "base/numbers.h"
#include "grammar/conjunction.h"
#include "grammar/patterns.h"
#include "grammar/regex.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_MULTIPLE = 1000 };

typedef struct compiler {
    schema_reader reader;
    grammar *g;
    const schema_desc *desc;
    interner queue; // from a conjunction to its rule
    grammar_rule nothing, space, comma, colon;
    grammar_rule quote; // opens a string
} compiler;

static grammar_rule word(compiler *c, const char *bytes) {
    return grammar_literal(c->g, span_of(bytes));
}

// The rule matches nothing until the queue reaches it.
static grammar_rule value_rule(compiler *c, const conjunction *all) {
    uint32_t id = intern(&c->queue, all, offsetof(conjunction, items) + all->count * sizeof(const json_t *));
    if (!grammar_has_memory(c->g, !c->queue.failed))
        return 0;
    uint32_t *made = &c->queue.items[id].value;
    if (!*made && grammar_spend(c->g, 200 + 50 * all->count))
        *made = rule_add(c->g, (rule){.kind = RULE_CHOICE});
    return *made;
}

// Frees the patterns.
static grammar_rule finish_text(compiler *c, text_desc *desc) {
    grammar_rule made = rule_text(c->g, desc);
    text_free(&desc->patterns);
    return made;
}

static text_desc describe_string(compiler *c, const conjunction *all) {
    text_desc desc = {0};
    conjunction_counts(all, "minLength", "maxLength", &desc.least, &desc.most);
    for (uint32_t i = 0; i < all->count; i++) {
        const char *pattern = json_string_value(json_object_get(all->items[i], "pattern"));
        const char *format = json_string_value(json_object_get(all->items[i], "format"));
        if (pattern && (!c->desc->lenient || regex_is_supported(c->g, pattern)))
            pattern_add(&desc.patterns, pattern);
        if (format && !pattern_add_format(&desc.patterns, format))
            schema_refuse(&c->reader, all->items[i], GNL_ERROR_UNSUPPORTED, "format",
                          "cannot be enforced with this value; remove it");
    }
    return desc;
}

static grammar_rule string_rule(compiler *c, const conjunction *all) {
    text_desc desc = describe_string(c, all);
    desc.quoted = !all->bare && !c->desc->quote;
    pattern_add_without(&desc.patterns, all->bare ? c->desc->bare_until : c->desc->quote);
    grammar_rule inside = finish_text(c, &desc);
    return all->bare ? inside : GRAMMAR_SEQUENCE(c->g, c->quote, inside, desc.quoted ? c->nothing : c->quote);
}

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

static grammar_rule number_rule(compiler *c, const conjunction *all) {
    text_desc desc = {.most = GRAMMAR_UNBOUNDED, .multiple = common_multiple(c, all)};
    double least, most;
    conjunction_bounds(all, &least, &most);
    // Few enough digits for a division to be exact.
    double largest = desc.multiple ? 1e15 - 1 : INFINITY;
    pattern_add_number(&desc.patterns, fmax(least, -largest), fmin(most, largest),
                       desc.multiple || all->excluded & TYPE_FRACTION);
    return finish_text(c, &desc);
}

// Whether a value that is spelled out also satisfies the keywords for its type.
static bool admits(compiler *c, const conjunction *all, const json_t *value) {
    if (json_is_string(value)) {
        if (!(all->hinted & TYPE_STRING) && !conjunction_find(all, "format"))
            return true;
        text_desc desc = describe_string(c, all);
        grammar_rule string = finish_text(c, &desc);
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
    unsigned unchecked = c->desc->quote ? TYPE_ANY : all->hinted;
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

static span copy_string(compiler *c, const json_t *string) {
    size_t length = json_string_length(string);
    char *bytes = grammar_alloc(c->g, length, 1);
    return (span){bytes ? memcpy(bytes, json_string_value(string), length) : NULL, length};
}

// One of `count` values of the list, from `first` on.
static grammar_rule values_rule(compiler *c, const conjunction *all, const json_t *values, size_t first, size_t count) {
    // Strings that are not written as JSON fill the words from the end.
    span *words = grammar_alloc(c->g, count, sizeof *words);
    size_t spelled = 0, raw = count;
    for (size_t i = first; words && i < first + count && grammar_spend(c->g, 100); i++) {
        const json_t *value = json_array_get(values, i);
        if (!admits(c, all, value))
            continue;
        if (json_is_string(value) && (all->bare || c->desc->quote))
            words[--raw] = copy_string(c, value);
        else
            words[spelled++] = spell(c, value);
    }
    grammar_rule json = rule_words(c->g, words, spelled), quote = all->bare ? c->nothing : c->quote;
    if (!words || raw == count)
        return json;
    return GRAMMAR_CHOICE(c->g, json, GRAMMAR_SEQUENCE(c->g, quote, rule_words(c->g, words + raw, count - raw), quote));
}

// `parts` has the members, and gets what goes around them. `lead` begins each member.
static grammar_rule members_rule(compiler *c, rule members, grammar_rule *parts, grammar_rule lead) {
    parts[MEMBERS_OPEN] = lead;
    parts[MEMBERS_BETWEEN] = GRAMMAR_SEQUENCE(c->g, c->comma, lead);
    parts[MEMBERS_CLOSE] = c->space;
    members.kind = RULE_MEMBERS;
    members.parts = parts;
    return rule_add(c->g, members);
}

static grammar_rule listed_items(compiler *c, const conjunction *all, uint32_t least, uint32_t most) {
    grammar *g = c->g;
    // The first item has no comma before it, so it counts as part of the prefix.
    size_t prefix = MAX(conjunction_prefix_length(all), 1);
    uint32_t count = (uint32_t)MIN(prefix, most);
    grammar_rule rest = c->space;
    if (most > count) {
        conjunction item = conjunction_item(&c->reader, all, count);
        grammar_rule more = GRAMMAR_SEQUENCE(g, c->comma, value_rule(c, &item));
        uint32_t limit = most == GRAMMAR_UNBOUNDED ? most : most - count;
        rest = GRAMMAR_SEQUENCE(g, grammar_repeat(g, more, least > count ? least - count : 0, limit), rest);
    }
    for (uint32_t i = count; i-- > 0;) {
        conjunction item = conjunction_item(&c->reader, all, i);
        rest = GRAMMAR_SEQUENCE(g, i ? c->comma : c->nothing, value_rule(c, &item), rest);
        if (i >= least)
            rest = GRAMMAR_CHOICE(g, rest, i ? c->space : c->nothing);
    }
    return count ? rest : c->nothing;
}

static grammar_rule unique_items(compiler *c, const conjunction *all, uint32_t least, uint32_t most) {
    conjunction item = conjunction_item(&c->reader, all, 0);
    const json_t *owner;
    json_t *values = conjunction_values(&c->reader, &item);
    size_t count = json_array_size(values);
    if (!values || count > MAX_MEMBERS || conjunction_prefix_length(all) || conjunction_open_union(&item, &owner)) {
        schema_refuse(&c->reader, conjunction_find(all, "uniqueItems"), GNL_ERROR_UNSUPPORTED, "uniqueItems",
                      "can be enforced only for items from an \"enum\" of up to 1024 values; remove it");
        json_decref(values);
        return listed_items(c, all, least, most);
    }
    grammar_rule *parts = grammar_alloc(c->g, MEMBERS_FIRST + count, sizeof *parts);
    for (size_t i = 0; parts && i < count && grammar_spend(c->g, i * value_weight(json_array_get(values, i))); i++) {
        bool repeated = false;
        for (size_t k = 0; k < i; k++)
            repeated |= values_may_be_equal(json_array_get(values, i), json_array_get(values, k));
        parts[MEMBERS_FIRST + i] = repeated ? 0 : values_rule(c, &item, values, i, 1);
    }
    json_decref(values);
    rule members = {.count = MEMBERS_FIRST + (uint32_t)count, .least = least, .most = most};
    return parts ? members_rule(c, members, parts, c->nothing) : 0;
}

static grammar_rule array_rule(compiler *c, const conjunction *all) {
    uint32_t least, most;
    conjunction_counts(all, "minItems", "maxItems", &least, &most);
    bool unique = false;
    for (uint32_t i = 0; i < all->count; i++)
        unique |= most > 1 && json_is_true(json_object_get(all->items[i], "uniqueItems"));
    grammar_rule items = least > most ? 0 : (unique ? unique_items : listed_items)(c, all, least, most);
    return GRAMMAR_SEQUENCE(c->g, word(c, "["), c->space, items, word(c, "]"));
}

// Keys follow their opening quote, which all the members share, so that few threads wait for it.
static grammar_rule member_rule(compiler *c, const conjunction *all, const conjunction *names, const char *name) {
    json_t *string = json_string(name);
    grammar_rule key = 0;
    if (grammar_has_memory(c->g, string != NULL) && admits(c, names, string)) {
        span quoted = spell(c, string);
        if (quoted.data)
            key = c->desc->quote ? word(c, name) : grammar_literal(c->g, (span){quoted.data + 1, quoted.length - 1});
    }
    json_decref(string);
    conjunction value = conjunction_property(&c->reader, all, name);
    return GRAMMAR_SEQUENCE(c->g, key, c->colon, value_rule(c, &value));
}

// A member with any key but the declared ones.
static grammar_rule extra_rule(compiler *c, const conjunction *all, const conjunction *names, json_t *declared) {
    text_desc desc = describe_string(c, names);
    desc.quoted = !c->desc->quote;
    if (!desc.quoted)
        pattern_add(&desc.patterns, "^[\\w.-]+$");
    pattern_add_none_of(&desc.patterns, declared);
    conjunction value = conjunction_property(&c->reader, all, NULL);
    return GRAMMAR_SEQUENCE(c->g, rule_key(c->g, finish_text(c, &desc)), c->colon, value_rule(c, &value));
}

// A new object whose keys are those that the schemas name, in their order. A key's value is false if `names` lacks it.
static json_t *declared_keys(compiler *c, const conjunction *all, json_t *required, const json_t *names) {
    json_t *keys = json_object();
    bool ok = keys != NULL;
    for (uint32_t i = 0; i <= all->count; i++) {
        json_t *listed = i < all->count ? json_object_get(all->items[i], "properties") : required;
        for (void *at = json_object_iter(listed); at && grammar_spend(c->g, 50); at = json_object_iter_next(listed, at))
            ok = ok && !json_object_set_new(keys, json_object_iter_key(at), json_boolean(!names));
    }
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        if (strlen(json_string_value(name)) == json_string_length(name))
            ok = ok && !json_object_set_new(keys, json_string_value(name), json_true());
    }
    grammar_has_memory(c->g, ok);
    return keys;
}

// Without "additionalProperties", an object that declares its properties gets no others: whoever reads it expects none.
// Empty "properties" are how generators write a dictionary, but also the parameters of a function that has none.
static bool is_open(const compiler *c, const conjunction *all) {
    bool declares = false;
    for (uint32_t i = 0; i < all->count; i++) {
        const json_t *properties = json_object_get(all->items[i], "properties");
        if (json_is_false(json_object_get(all->items[i], "additionalProperties")))
            return false;
        declares |= json_object_size(properties) ||
                    (json_is_object(properties) && c->desc->arguments && all->items[i] == c->desc->schema);
    }
    return !declares || conjunction_find(all, "additionalProperties");
}

static conjunction key_schemas(compiler *c, const conjunction *all) {
    conjunction names = {.excluded = TYPE_ANY & ~TYPE_STRING};
    for (uint32_t i = 0; i < all->count; i++)
        conjunction_add(&c->reader, &names, json_object_get(all->items[i], "propertyNames"));
    const json_t *owner;
    if (conjunction_open_union(&names, &owner) || names.excluded == TYPE_ANY)
        schema_refuse(&c->reader, conjunction_find(all, "propertyNames"), GNL_ERROR_UNSUPPORTED, "propertyNames",
                      "can be enforced only if it describes a string, with no union; remove it");
    return names;
}

static grammar_rule object_rule(compiler *c, const conjunction *all) {
    conjunction names = key_schemas(c, all);
    json_t *listed = conjunction_values(&c->reader, &names), *required = conjunction_required(&c->reader, all);
    json_t *keys = declared_keys(c, all, required, listed);
    rule members = {.count = MEMBERS_FIRST + (uint32_t)json_object_size(keys),
                    .required = (uint32_t)json_object_size(required)};
    conjunction_counts(all, "minProperties", "maxProperties", &members.least, &members.most);
    bool open = !listed && is_open(c, all);
    // Two spellings of an undeclared key would count twice.
    if (open && members.least > MAX(members.required, 1))
        schema_refuse(&c->reader, conjunction_find(all, "minProperties"), GNL_ERROR_UNSUPPORTED, "minProperties",
                      "over 1 cannot be enforced with undeclared properties; remove it");
    if (json_object_size(keys) > MAX_MEMBERS)
        schema_refuse(&c->reader, all->items[0], GNL_ERROR_LIMIT, "properties", "has more than 1024 names; nest them");
    grammar_rule *parts = grammar_alloc(c->g, members.count, sizeof *parts);
    grammar_rule made = 0;
    if (parts) {
        uint32_t next[2] = {MEMBERS_FIRST + members.required, MEMBERS_FIRST};
        for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at)) {
            const char *key = json_object_iter_key(at);
            uint32_t place = next[json_object_get(required, key) != NULL]++;
            parts[place] = json_is_true(json_object_iter_value(at)) ? member_rule(c, all, &names, key) : 0;
        }
        parts[MEMBERS_EXTRA] = open ? extra_rule(c, all, &names, keys) : 0;
        made = members_rule(c, members, parts, c->desc->quote ? c->nothing : c->quote);
    }
    json_decref(listed);
    json_decref(required);
    json_decref(keys);
    return GRAMMAR_SEQUENCE(c->g, word(c, "{"), c->space, made, word(c, "}"));
}

static grammar_rule union_rule(compiler *c, const conjunction *all, const json_t *owner, const json_t *branches) {
    size_t count = json_array_size(branches);
    bool exclusive = branches == json_object_get(owner, "oneOf") && !c->desc->lenient;
    grammar_rule *options = grammar_alloc(c->g, count, sizeof *options);
    for (size_t i = 0; options && i < count; i++) {
        conjunction branch = conjunction_branch(&c->reader, all, branches, i);
        options[i] = value_rule(c, &branch);
        for (size_t k = 0; exclusive && k < i; k++) {
            conjunction other = conjunction_branch(&c->reader, all, branches, k);
            if (!conjunctions_disjoint(&c->reader, &branch, &other))
                return schema_refuse(&c->reader, owner, GNL_ERROR_UNSUPPORTED, "oneOf",
                                     "has branches that may overlap; use \"anyOf\", or give each a required "
                                     "property with a \"const\" of its own");
        }
    }
    return options ? grammar_choice(c->g, options, count) : 0;
}

static grammar_rule compile(compiler *c, const conjunction *all) {
    unsigned types = TYPE_ANY & ~all->excluded;
    const json_t *owner, *branches = conjunction_open_union(all, &owner);
    if (!types || branches)
        return types ? union_rule(c, all, owner, branches) : 0;
    json_t *values = conjunction_values(&c->reader, all);
    if (values) {
        grammar_rule made = values_rule(c, all, values, 0, json_array_size(values));
        json_decref(values);
        return made;
    }
    // Whoever writes "properties" and no "type" means an object.
    if (!all->typed && types & all->hinted)
        types &= all->hinted;
    grammar_rule options[] = {
        types & TYPE_NULL ? word(c, "null") : 0,       types & TYPE_BOOLEAN ? word(c, "true") : 0,
        types & TYPE_BOOLEAN ? word(c, "false") : 0,   types & TYPE_NUMBER ? number_rule(c, all) : 0,
        types & TYPE_STRING ? string_rule(c, all) : 0, types & TYPE_ARRAY ? array_rule(c, all) : 0,
        types & TYPE_OBJECT ? object_rule(c, all) : 0,
    };
    return grammar_choice(c->g, options, COUNT_OF(options));
}

static void drain_queue(compiler *c) {
    for (size_t i = 0; i < c->queue.count && !c->g->failure.status; i++) {
        interned item = c->queue.items[i];
        conjunction all = {0};
        memcpy(&all, item.data, item.size);
        grammar_rule made = GRAMMAR_CHOICE(c->g, compile(c, &all));
        c->g->rules[item.value] = c->g->rules[made];
        if (c->g->failure.status) {
            const json_t *patterned = conjunction_find(&all, "pattern");
            schema_locate_failure(&c->reader, patterned ? patterned : all.items[0]);
        }
    }
}

grammar_rule grammar_schema(grammar *g, const schema_desc *desc) {
    if (g->failure.status)
        return 0;
    compiler c = {.g = g, .desc = desc};
    c.reader = (schema_reader){.g = g, .root = desc->root ? desc->root : desc->schema, .lenient = desc->lenient};
    c.reader.name = desc->name ? desc->name : "schema";
    c.nothing = grammar_sequence(g, NULL, 0);
    c.space = desc->quote ? c.nothing : grammar_space(g);
    c.comma = GRAMMAR_SEQUENCE(g, word(&c, ","), c.space);
    c.colon = GRAMMAR_CHOICE(g, word(&c, ":"), desc->quote ? 0 : word(&c, ": "));
    c.quote = desc->quote ? grammar_marker(g, desc->quote) : word(&c, "\"");

    conjunction all = {.excluded = desc->object_only ? TYPE_ANY & ~TYPE_OBJECT : 0, .bare = desc->bare_until != NULL};
    conjunction_add(&c.reader, &all, desc->schema);
    grammar_rule whole = value_rule(&c, &all);
    drain_queue(&c);
    rules_settle(g, whole);
    if (!g->failure.status && !g->rules[whole].alive)
        error_set(&g->failure, GNL_ERROR_ARGUMENT, "no %s that can be written satisfies the schema; loosen it",
                  desc->object_only ? "object" : "value");
    if (g->failure.status)
        schema_locate_failure(&c.reader, desc->schema);
    interner_free(&c.queue);
    interner_free(&c.reader.checked);
    return g->failure.status ? 0 : whole;
}
