// Keeps a value from satisfying a schema, for "not", "if" and the other branches of a "oneOf". It becomes a union of
// the ways to violate one of that schema's keywords. Not every way is listed, which leaves out some valid values, and
// lets no invalid one in.
#include "base/numbers.h"
#include "grammar/compiler.h"
#include "grammar/derived.h"

enum { MAX_EXCEEDED_COUNT = 1000 }; // a text or a list that must be longer is not worth its rules

typedef struct violations {
    compiler *c;
    const conjunction *all;
    conjunction excluded;
    grammar_rule made; // 0 until there is one
} violations;

// Adds the values of these types that satisfy `schema`, which may be NULL.
static void offer(violations *v, unsigned types, const json_t *schema) {
    conjunction narrowed = *v->all;
    narrowed.excluded |= TYPE_ANY & ~types;
    if (narrowed.excluded == TYPE_ANY)
        return;
    conjunction_add(&v->c->reader, &narrowed, schema);
    grammar_rule option = value_rule(v->c, &narrowed);
    v->made = v->made ? GRAMMAR_CHOICE(v->c->g, v->made, option) : option;
}

// True only if each value of `all` satisfies `schema`, as when two branches describe a property alike.
static bool implies(schema_reader *r, const conjunction *all, const json_t *schema) {
    conjunction other = conjunction_judged(r, schema);
    for (uint32_t k = 0; k < other.count; k++) {
        bool found = false;
        for (uint32_t i = 0; i < all->count && !found && grammar_spend(r->g, 100); i++)
            found = all->items[i] == other.items[k] || json_equal(all->items[i], other.items[k]);
        if (!found)
            return false;
    }
    return !(other.excluded & ~all->excluded);
}

static void offer_wrong_properties(violations *v, json_t *keys) {
    schema_reader *r = &v->c->reader;
    for (void *at = json_object_iter(keys); at && !r->g->failure.status; at = json_object_iter_next(keys, at)) {
        const char *key = json_object_iter_key(at);
        schema_list theirs = conjunction_property_schemas(r, &v->excluded, key);
        conjunction ours = conjunction_property(r, v->all, key);
        for (uint32_t i = 0; i < theirs.count; i++)
            if (!implies(r, &ours, theirs.items[i]))
                offer(v, TYPE_OBJECT, derived_wrong_property(r, key, theirs.items[i]));
    }
}

// True if these are all the ways that are needed.
static bool offer_objects(violations *v) {
    schema_reader *r = &v->c->reader;
    json_t *keys = declared_keys(v->c, v->all), *ours = conjunction_required(r, v->all);
    json_t *theirs = conjunction_required(r, &v->excluded);
    bool open = is_open(v->c, v->all) || conjunction_find(v->all, "patternProperties");
    // A key that would not be written anyway costs nothing to leave out.
    void *unwritten = json_object_iter(theirs);
    while (unwritten && (open || json_object_get(keys, json_object_iter_key(unwritten))))
        unwritten = json_object_iter_next(theirs, unwritten);
    for (void *at = json_object_iter(theirs); at; at = json_object_iter_next(theirs, at))
        if (unwritten ? at == unwritten : !json_object_get(ours, json_object_iter_key(at)))
            offer(v, TYPE_OBJECT, derived_absent(r, json_object_iter_key(at)));
    if (!unwritten && open)
        grammar_has_memory(r->g, !json_object_update_new(keys, declared_keys(v->c, &v->excluded)));
    if (!unwritten)
        offer_wrong_properties(v, keys);
    json_decref(keys);
    json_decref(ours);
    json_decref(theirs);
    return unwritten != NULL;
}

static void offer_bounds(violations *v, const json_t *schema, unsigned types) {
    static const struct {
        const char *keyword, *opposite;
        uint8_t types;
        int8_t step;
    } bounds[] = {
        {"minimum", "exclusiveMaximum", TYPE_NUMBER, 0},
        {"maximum", "exclusiveMinimum", TYPE_NUMBER, 0},
        {"exclusiveMinimum", "maximum", TYPE_NUMBER, 0},
        {"exclusiveMaximum", "minimum", TYPE_NUMBER, 0},
        {"minLength", "maxLength", TYPE_STRING, -1},
        {"maxLength", "minLength", TYPE_STRING, 1},
        {"minItems", "maxItems", TYPE_ARRAY, -1},
        {"maxItems", "minItems", TYPE_ARRAY, 1},
        {"minProperties", "maxProperties", TYPE_OBJECT, -1},
        {"maxProperties", "minProperties", TYPE_OBJECT, 1},
    };
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        const json_t *bound = json_object_get(schema, bounds[i].keyword);
        double moved = json_number_value(bound) + bounds[i].step;
        bool reachable = !bounds[i].step || (moved >= 0 && (bounds[i].step < 0 || moved <= MAX_EXCEEDED_COUNT));
        if (json_is_number(bound) && reachable && types & bounds[i].types)
            offer(v, types & bounds[i].types, derived_bound(&v->c->reader, bounds[i].opposite, bound, bounds[i].step));
    }
}

// Among the values of `types`, which the schema's "type" allows.
static void offer_keywords(violations *v, const json_t *schema, unsigned types) {
    schema_reader *r = &v->c->reader;
    const json_t *values = json_object_get(schema, "enum"), *constant = json_object_get(schema, "const");
    if (json_is_array(values))
        offer(v, types, derived_except(r, values, false));
    if (constant && r->draft > 4)
        offer(v, types, derived_except(r, constant, true));
    const json_t *pattern = json_object_get(schema, "pattern");
    if (json_is_string(pattern) && types & TYPE_STRING &&
        schema_takes_pattern(r, "pattern", json_string_value(pattern)))
        offer(v, TYPE_STRING, derived_mismatch(r, pattern));
    offer_bounds(v, schema, types);
    const json_t *item = r->draft < 2020 && json_object_get(schema, "prefixItems") ? NULL : schema_of_item(schema, 0);
    if (item && types & TYPE_ARRAY)
        offer(v, TYPE_ARRAY, derived_wrong_item(r, item));
    const json_t *unions[] = {json_object_get(schema, "anyOf"), json_object_get(schema, "oneOf")};
    for (size_t i = 0; i < COUNT_OF(unions); i++)
        if (json_is_array(unions[i]))
            offer(v, types, derived_none_of(r, unions[i], SIZE_MAX));
    if (json_is_object(json_object_get(schema, "not")))
        offer(v, types, json_object_get(schema, "not"));
}

// The first of its keywords that a value could violate in ways that are not listed, or NULL.
static const char *opaque_keyword(const conjunction *excluded) {
    static const char *const keywords[] = {"format",       "multipleOf",        "uniqueItems",      "propertyNames",
                                           "dependencies", "dependentRequired", "dependentSchemas", "const"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (conjunction_find(excluded, keywords[i]))
            return keywords[i];
    return NULL;
}

grammar_rule exclusion_rule(compiler *c, const conjunction *all, const json_t *excluded) {
    schema_reader *r = &c->reader;
    conjunction rest = *all;
    rest.excluded = TYPE_ANY & ~conjunction_types(all);
    rest.typed = true;
    violations v = {.c = c, .all = &rest};
    // Those that it cannot satisfy anyway need nothing.
    do {
        v.excluded = conjunction_judged(r, excluded);
        rest.settled++;
        if (!conjunctions_disjoint(r, &rest, &v.excluded))
            break;
    } while ((excluded = conjunction_open_exclusion(r, &rest)));
    if (!excluded)
        return value_rule(c, &rest);
    if (implies(r, &rest, excluded))
        return 0;

    offer(&v, v.excluded.excluded, NULL);
    unsigned types = TYPE_ANY & ~(rest.excluded | v.excluded.excluded);
    if (types & TYPE_OBJECT && offer_objects(&v))
        types &= ~TYPE_OBJECT;
    for (uint32_t i = 0; i < v.excluded.count; i++)
        offer_keywords(&v, v.excluded.items[i], types);
    if (v.made || !opaque_keyword(&v.excluded))
        return v.made;
    schema_refuse(r, excluded, GNL_ERROR_UNSUPPORTED, opaque_keyword(&v.excluded),
                  "is all that sets a value apart from this schema, and cannot be enforced so; use \"anyOf\" in place "
                  "of \"oneOf\", or remove the \"not\" or \"if\"");
    return value_rule(c, &rest);
}
