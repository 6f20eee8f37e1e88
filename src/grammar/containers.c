// Rules for arrays and objects.
#include "base/numbers.h"
#include "grammar/compiler.h"
#include "grammar/patterns.h"

// With more, an undeclared key may match only one of them.
enum { MAX_OVERLAPPING_PATTERNS = 6 };

// `parts` has the members, and gets what goes around them. `lead` begins each member.
static grammar_rule members_rule(compiler *c, rule members, grammar_rule *parts, grammar_rule lead) {
    parts[MEMBERS_OPEN] = lead;
    parts[MEMBERS_BETWEEN] = GRAMMAR_SEQUENCE(c->g, c->comma, lead);
    parts[MEMBERS_CLOSE] = c->space;
    members.kind = RULE_MEMBERS;
    members.parts = parts;
    return rule_add(c->g, members);
}

// Whether an extra member has at least so many keys in one of its forms.
static bool has_keys(grammar *g, grammar_rule extra, uint32_t wanted) {
    const rule *r = &g->rules[extra];
    if (r->key && r->kind == RULE_TEXT)
        return automaton_has_texts(g, r->automaton, wanted);
    for (uint32_t i = 0; r->key && i < r->count; i++)
        if (has_keys(g, r->parts[i], wanted))
            return true;
    return false;
}

static bool is_settled(compiler *c, const conjunction *all) {
    const json_t *owner;
    return !conjunction_open_union(all, &owner) && !conjunction_open_exclusion(&c->reader, all);
}

// ---- Arrays ----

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

static grammar_rule unique_values(compiler *c, const conjunction *item, const json_t *values, rule members) {
    size_t count = json_array_size(values);
    grammar_rule *parts = grammar_alloc(c->g, MEMBERS_FIRST + count, sizeof *parts);
    for (size_t i = 0; parts && i < count && grammar_spend(c->g, i * value_weight(json_array_get(values, i))); i++) {
        bool repeated = false;
        for (size_t k = 0; k < i; k++)
            repeated |= values_may_be_equal(json_array_get(values, i), json_array_get(values, k));
        parts[MEMBERS_FIRST + i] = repeated ? 0 : values_rule(c, item, values, i, 1);
    }
    members.count += (uint32_t)count;
    return parts ? members_rule(c, members, parts, c->nothing) : 0;
}

// Strings or integers, which can be given one spelling each.
static grammar_rule unique_texts(compiler *c, const conjunction *item, rule members) {
    text_desc desc = {0};
    if (conjunction_types(item) == TYPE_STRING)
        desc = describe_string(c, item);
    grammar_rule extra =
        conjunction_types(item) == TYPE_STRING ? quoted_rule(c, &desc, true) : number_rule(c, item, true);
    grammar_rule *parts = grammar_alloc(c->g, MEMBERS_FIRST, sizeof *parts);
    if (!parts)
        return 0;
    parts[MEMBERS_EXTRA] = has_keys(c->g, extra, members.least) ? extra : 0;
    return members_rule(c, members, parts, c->nothing);
}

static grammar_rule unique_items(compiler *c, const conjunction *all, uint32_t least, uint32_t most) {
    conjunction item = conjunction_item(&c->reader, all, 0);
    json_t *values = conjunction_values(&c->reader, &item);
    const rule members = {.count = MEMBERS_FIRST, .least = least, .most = most};
    unsigned types = conjunction_types(&item);
    bool listed = values && json_array_size(values) <= MAX_MEMBERS;
    bool textual = !values && (types == TYPE_STRING || types == TYPE_INTEGER);
    grammar_rule made = 0;
    if (!conjunction_prefix_length(all) && is_settled(c, &item) && (listed || textual)) {
        made = listed ? unique_values(c, &item, values, members) : unique_texts(c, &item, members);
    } else {
        schema_refuse(&c->reader, conjunction_find(all, "uniqueItems"), GNL_ERROR_UNSUPPORTED, "uniqueItems",
                      "can be enforced only for strings, integers, or an \"enum\" of up to 1024 values; remove it");
        made = listed_items(c, all, least, most);
    }
    json_decref(values);
    return made;
}

grammar_rule array_rule(compiler *c, const conjunction *all) {
    uint32_t least, most;
    conjunction_counts(all, "minItems", "maxItems", &least, &most);
    bool unique = false;
    for (uint32_t i = 0; i < all->count; i++)
        unique |= most > 1 && json_is_true(json_object_get(all->items[i], "uniqueItems"));
    grammar_rule items = least > most ? 0 : (unique ? unique_items : listed_items)(c, all, least, most);
    return GRAMMAR_SEQUENCE(c->g, word(c, "["), c->space, items, word(c, "]"));
}

// ---- Undeclared keys ----

// Without "additionalProperties", an object that declares its properties gets no others: whoever reads it expects none.
// Empty "properties" are how generators write a dictionary, but also the parameters of a function that has none.
bool is_open(const compiler *c, const conjunction *all) {
    bool declares = false;
    for (uint32_t i = 0; i < all->count; i++) {
        const json_t *schema = all->items[i], *properties = json_object_get(schema, "properties");
        if (json_is_false(json_object_get(schema, "additionalProperties")))
            return false;
        declares |= !json_object_get(schema, DERIVED) &&
                    (json_object_size(properties) ||
                     (json_is_object(properties) && c->desc->arguments && schema == c->desc->schema));
    }
    return !declares || conjunction_find(all, "additionalProperties");
}

// The undeclared keys of one object. They fall into groups, by the "patternProperties" that they match.
typedef struct other_keys {
    const conjunction *all, *names;
    json_t *declared;
    json_t *patterns; // as keys
    json_t *matched;  // those of the group at hand
    bool open;        // a key may match none
} other_keys;

// A member whose key is in the group at hand.
static grammar_rule group_rule(compiler *c, const other_keys *keys) {
    conjunction value = conjunction_other_property(&c->reader, keys->all, keys->matched);
    if (value.excluded == TYPE_ANY || !(keys->open || json_object_size(keys->matched)))
        return 0;
    text_desc desc = describe_string(c, keys->names);
    pattern_add_none_of(&desc.patterns, keys->declared);
    for (void *at = json_object_iter(keys->patterns); at; at = json_object_iter_next(keys->patterns, at)) {
        const char *pattern = json_object_iter_key(at);
        (json_object_get(keys->matched, pattern) ? pattern_add : pattern_add_mismatch)(&desc.patterns, pattern);
    }
    if (c->desc->notation.quote)
        pattern_add(&desc.patterns, "^[\\w.-]+$");
    else
        desc.quoting = QUOTING_JSON;
    grammar_rule key = c->desc->notation.python ? quoted_rule(c, &desc, true) : finish_text(c, &desc, true);
    return c->g->rules[key].alive ? GRAMMAR_SEQUENCE(c->g, key, c->colon, value_rule(c, &value)) : 0;
}

// The group at hand, and those that also match some of the patterns from `first` on.
static grammar_rule groups_rule(compiler *c, const other_keys *keys, void *first) {
    grammar_rule made = group_rule(c, keys);
    if (json_object_size(keys->matched) && json_object_size(keys->patterns) > MAX_OVERLAPPING_PATTERNS)
        return made;
    for (void *at = first; at && !c->g->failure.status; at = json_object_iter_next(keys->patterns, at)) {
        grammar_has_memory(c->g, !json_object_set_new(keys->matched, json_object_iter_key(at), json_true()));
        made = GRAMMAR_CHOICE(c->g, made, groups_rule(c, keys, json_object_iter_next(keys->patterns, at)));
        json_object_del(keys->matched, json_object_iter_key(at));
    }
    return made;
}

// A member with any key but the declared ones.
static grammar_rule extra_rule(compiler *c, const conjunction *all, const conjunction *names, json_t *declared) {
    other_keys keys = {all, names, declared, json_object(), json_object(), is_open(c, all)};
    for (uint32_t i = 0; i < all->count; i++) {
        json_t *patterns = json_object_get(all->items[i], "patternProperties");
        for (void *at = json_object_iter(patterns); at; at = json_object_iter_next(patterns, at)) {
            const char *pattern = json_object_iter_key(at);
            if (schema_takes_pattern(&c->reader, "patternProperties", pattern))
                grammar_has_memory(c->g, !json_object_set_new(keys.patterns, pattern, json_true()));
            else
                keys.open = true;
        }
    }
    grammar_rule made = groups_rule(c, &keys, json_object_iter(keys.patterns));
    json_decref(keys.patterns);
    json_decref(keys.matched);
    return made;
}

// ---- Objects ----

json_t *declared_keys(compiler *c, const conjunction *all) {
    json_t *keys = json_object(), *required = conjunction_required(&c->reader, all);
    bool ok = keys != NULL;
    for (uint32_t i = 0; i <= all->count; i++) {
        json_t *listed = i < all->count ? json_object_get(all->items[i], "properties") : required;
        for (void *at = json_object_iter(listed); at && grammar_spend(c->g, 50); at = json_object_iter_next(listed, at))
            ok = ok && !json_object_set_new(keys, json_object_iter_key(at), json_true());
    }
    json_decref(required);
    grammar_has_memory(c->g, ok);
    return keys;
}

// Adds the `names` that "propertyNames" lists, and sets the other keys to false.
static void keep_listed(compiler *c, json_t *keys, const json_t *names) {
    for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at))
        json_object_iter_set_new(keys, at, json_false());
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        if (strlen(json_string_value(name)) == json_string_length(name))
            grammar_has_memory(c->g, !json_object_set_new(keys, json_string_value(name), json_true()));
    }
}

static conjunction key_schemas(compiler *c, const conjunction *all) {
    conjunction names = {.excluded = TYPE_ANY & ~TYPE_STRING};
    for (uint32_t i = 0; i < all->count; i++)
        conjunction_add(&c->reader, &names, json_object_get(all->items[i], "propertyNames"));
    if (!is_settled(c, &names) || names.excluded == TYPE_ANY)
        schema_refuse(&c->reader, conjunction_find(all, "propertyNames"), GNL_ERROR_UNSUPPORTED, "propertyNames",
                      "can be enforced only if it describes a string, with no union or negation; remove it");
    return names;
}

static grammar_rule member_rule(compiler *c, const conjunction *all, const conjunction *names, const char *name) {
    conjunction value = conjunction_property(&c->reader, all, name);
    return GRAMMAR_SEQUENCE(c->g, key_rule(c, names, name), c->colon, value_rule(c, &value));
}

// Whether a reply can always reach "minProperties". A group of keys whose value turns out impossible does not count, so
// each group must have enough.
static bool has_enough_keys(grammar *g, grammar_rule extra, uint32_t wanted) {
    const rule *r = &g->rules[extra];
    for (uint32_t i = 0; r->kind == RULE_CHOICE && i < r->count; i++)
        if (!has_enough_keys(g, r->parts[i], wanted))
            return false;
    return r->kind == RULE_CHOICE || has_keys(g, extra, wanted);
}

grammar_rule object_rule(compiler *c, const conjunction *all) {
    conjunction names = key_schemas(c, all);
    json_t *listed = conjunction_values(&c->reader, &names), *required = conjunction_required(&c->reader, all);
    json_t *keys = declared_keys(c, all);
    if (listed)
        keep_listed(c, keys, listed);
    rule members = {.count = MEMBERS_FIRST + (uint32_t)json_object_size(keys),
                    .required = (uint32_t)json_object_size(required)};
    conjunction_counts(all, "minProperties", "maxProperties", &members.least, &members.most);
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
        parts[MEMBERS_EXTRA] = listed ? 0 : extra_rule(c, all, &names, keys);
        if (members.least > members.required + 1 &&
            !has_enough_keys(c->g, parts[MEMBERS_EXTRA], members.least - members.required))
            members.least = schema_refuse(&c->reader, conjunction_find(all, "minProperties"), GNL_ERROR_UNSUPPORTED,
                                          "minProperties", "cannot be enforced with so few possible keys; remove it");
        // In JSON, keys follow an opening quote that all the members share, so that few threads wait for it.
        bool shares_quote = !c->desc->notation.quote && !c->desc->notation.python;
        made = members_rule(c, members, parts, shares_quote ? c->quote : c->nothing);
    }
    json_decref(listed);
    json_decref(required);
    json_decref(keys);
    return GRAMMAR_SEQUENCE(c->g, word(c, "{"), c->space, made, word(c, "}"));
}
