#include "grammar/conjunction.h"

#include "base/numbers.h"
#include "grammar/derived.h"
#include "grammar/patterns.h"

#include <math.h>
#include <string.h>

// Clients in typed languages write null for the keywords that a tool's schema lacks.
static json_t *keyword_value(const json_t *schema, const char *keyword) {
    json_t *value = json_object_get(schema, keyword);
    return json_is_null(value) && strcmp(keyword, "const") != 0 ? NULL : value;
}

static void append(schema_reader *r, conjunction *all, const json_t *item) {
    if (all->count == MAX_CONJUNCTS)
        schema_refuse(r, all->items[0], GNL_ERROR_LIMIT, "allOf", "and its like join more than 64 schemas; join fewer");
    else
        all->items[all->count++] = item;
}

static bool has_item(const conjunction *all, const json_t *item) {
    for (uint32_t i = 0; i < all->count; i++)
        if (all->items[i] == item)
            return true;
    return false;
}

void conjunction_add(schema_reader *r, conjunction *all, const json_t *schema) {
    if (!schema || has_item(all, schema) || !grammar_spend(r->g, 30))
        return;
    schema_traits traits = schema_check(r, schema);
    if (r->g->failure.status)
        return;
    // Until 2019, "$ref" made validators pass over all that stands beside it.
    if (all->judged && r->draft < 2019 && json_object_get(schema, "$ref")) {
        conjunction_add(r, all, schema_referent(r, schema));
        return;
    }
    all->excluded |= traits.excluded;
    all->hinted |= traits.hinted;
    all->typed |= traits.typed;
    // Leaving out those that only refer to others lets all the uses of a definition share its rule.
    if (traits.constrains)
        append(r, all, schema);
    conjunction_add(r, all, schema_referent(r, schema));
    const json_t *parts = json_object_get(schema, "allOf");
    for (size_t i = 0; i < json_array_size(parts); i++)
        conjunction_add(r, all, json_array_get(parts, i));
    if (!all->judged || r->draft >= 7)
        conjunction_add(r, all, derived_condition(r, schema));
    if (!all->judged)
        conjunction_add(r, all, derived_dependencies(r, schema));
}

conjunction conjunction_judged(schema_reader *r, const json_t *schema) {
    conjunction made = {.judged = true};
    conjunction_add(r, &made, schema);
    return made;
}

unsigned conjunction_types(const conjunction *all) {
    unsigned types = TYPE_ANY & ~all->excluded;
    bool listed = conjunction_find(all, "enum") || conjunction_find(all, "const");
    return !all->typed && !listed && types & all->hinted ? types & all->hinted : types;
}

conjunction conjunction_branch(schema_reader *r, const conjunction *all, const json_t *branches, size_t index) {
    conjunction chosen = *all;
    append(r, &chosen, branches);
    conjunction_add(r, &chosen, json_array_get(branches, index));
    return chosen;
}

// Validators differ on some texts, and on those neither this nor its opposite holds.
static bool surely_matches(schema_reader *r, const char *pattern, const char *key, bool matches) {
    text_desc desc = {.most = GRAMMAR_UNBOUNDED};
    (matches ? pattern_add : pattern_add_mismatch)(&desc.patterns, pattern);
    grammar_rule made = rule_text(r->g, &desc);
    text_free(&desc.patterns);
    return made && grammar_spend(r->g, 2 * strlen(key)) && automaton_matches(r->g->rules[made].automaton, span_of(key));
}

static void list_schema(schema_reader *r, schema_list *list, const json_t *schema) {
    if (schema && list->count == MAX_CONJUNCTS)
        schema_refuse(r, schema, GNL_ERROR_LIMIT, "patternProperties", "gives a key more than 64 schemas; give fewer");
    else if (schema)
        list->items[list->count++] = schema;
}

// Of `key` if there is one, and otherwise of an undeclared key that matches the patterns in `matched`.
static schema_list property_schemas(schema_reader *r, const conjunction *all, const char *key, const json_t *matched) {
    schema_list list = {0};
    for (uint32_t i = 0; i < all->count && grammar_spend(r->g, 10 + (key ? strlen(key) : 0)); i++) {
        json_t *declared = json_object_get(json_object_get(all->items[i], "properties"), key), *schema = NULL;
        bool additional = !declared;
        const char *pattern = NULL;
        list_schema(r, &list, declared);
        json_object_foreach(json_object_get(all->items[i], "patternProperties"), pattern, schema) {
            bool enforced = schema_takes_pattern(r, "patternProperties", pattern);
            bool surely =
                enforced && (key ? surely_matches(r, pattern, key, true) : !!json_object_get(matched, pattern));
            bool perhaps = surely || (enforced && key && !surely_matches(r, pattern, key, false));
            if (all->judged ? surely : perhaps)
                list_schema(r, &list, schema);
            additional &= enforced && !(all->judged ? perhaps : surely);
        }
        list_schema(r, &list, additional ? json_object_get(all->items[i], "additionalProperties") : NULL);
    }
    return list;
}

static conjunction join(schema_reader *r, const conjunction *all, const schema_list *list) {
    conjunction value = {.judged = all->judged};
    for (uint32_t i = 0; i < list->count; i++)
        conjunction_add(r, &value, list->items[i]);
    return value;
}

schema_list conjunction_property_schemas(schema_reader *r, const conjunction *all, const char *key) {
    return property_schemas(r, all, key, NULL);
}

conjunction conjunction_property(schema_reader *r, const conjunction *all, const char *key) {
    schema_list list = property_schemas(r, all, key, NULL);
    return join(r, all, &list);
}

conjunction conjunction_other_property(schema_reader *r, const conjunction *all, const json_t *matched) {
    schema_list list = property_schemas(r, all, NULL, matched);
    return join(r, all, &list);
}

// Drafts before 2020 write a tuple as a list in "items".
static const json_t *prefix_of(const json_t *schema) {
    const json_t *items = json_object_get(schema, "items");
    return json_is_array(items) ? items : json_object_get(schema, "prefixItems");
}

const json_t *schema_of_item(const json_t *schema, size_t index) {
    const json_t *own = json_array_get(prefix_of(schema), index), *rest = json_object_get(schema, "items");
    return own ? own : json_is_array(rest) ? json_object_get(schema, "additionalItems") : rest;
}

conjunction conjunction_item(schema_reader *r, const conjunction *all, size_t index) {
    conjunction value = {0};
    for (uint32_t i = 0; i < all->count; i++) {
        conjunction_add(r, &value, schema_of_item(all->items[i], index));
        // Those drafts know no "prefixItems", and so apply "items" to every item.
        const json_t *every = json_object_get(all->items[i], "items");
        conjunction_add(r, &value, r->draft < 2020 && !json_is_array(every) ? every : NULL);
    }
    return value;
}

size_t conjunction_prefix_length(const conjunction *all) {
    size_t length = 0;
    for (uint32_t i = 0; i < all->count; i++)
        length = MAX(length, json_array_size(prefix_of(all->items[i])));
    return length;
}

const json_t *conjunction_find(const conjunction *all, const char *keyword) {
    for (uint32_t i = 0; i < all->count; i++)
        if (keyword_value(all->items[i], keyword))
            return all->items[i];
    return NULL;
}

const json_t *conjunction_open_union(const conjunction *all, const json_t **owner) {
    for (uint32_t i = 0; i < 2 * all->count; i++) {
        *owner = all->items[i / 2];
        const json_t *branches = keyword_value(*owner, i % 2 ? "oneOf" : "anyOf");
        if (branches && !has_item(all, branches))
            return branches;
    }
    return NULL;
}

const json_t *conjunction_open_exclusion(const schema_reader *r, const conjunction *all) {
    size_t index = all->settled;
    for (uint32_t i = 0; i < all->count && !r->loose; i++) {
        const json_t *negated = json_object_get(all->items[i], "not"), *list = json_object_get(all->items[i], NONE_OF);
        if (json_is_object(negated) && !index--)
            return negated;
        if (index < json_array_size(list))
            return json_array_get(list, index);
        index -= json_array_size(list);
    }
    return NULL;
}

// A large integer may have no double of its own.
static bool was_rounded(const json_t *number) {
    double value = json_number_value(number);
    return json_is_integer(number) && (value >= 0x1p63 || (json_int_t)value != json_integer_value(number));
}

// The greatest of the lower bounds with this keyword, or with a `sign` of -1, the least of the upper ones.
// A bound is exclusive if the keyword `strict` is that keyword, or as in draft 4, is true beside it.
static double tightest(const conjunction *all, const char *keyword, double sign, const char *strict) {
    double bound = -INFINITY;
    for (uint32_t i = 0; i < all->count; i++) {
        const json_t *given = json_object_get(all->items[i], keyword);
        if (!json_is_number(given))
            continue;
        double value = sign * json_number_value(given);
        const json_t *flag = json_object_get(all->items[i], strict);
        if (flag == given || json_is_true(flag) || was_rounded(given))
            value = nextafter(value, INFINITY);
        bound = fmax(bound, value);
    }
    return sign * bound;
}

void conjunction_counts(const conjunction *all, const char *minimum, const char *maximum, uint32_t *least,
                        uint32_t *most) {
    *least = (uint32_t)fmin(fmax(tightest(all, minimum, 1, NULL), 0), INT32_MAX);
    *most = (uint32_t)fmin(fmax(tightest(all, maximum, -1, NULL), 0), GRAMMAR_UNBOUNDED);
}

void conjunction_bounds(const conjunction *all, double *least, double *most) {
    const char *above = "exclusiveMinimum", *below = "exclusiveMaximum";
    *least = fmax(tightest(all, "minimum", 1, above), tightest(all, above, 1, above));
    *most = fmin(tightest(all, "maximum", -1, below), tightest(all, below, -1, below));
}

static void require(schema_reader *r, json_t *names, const json_t *name) {
    if (grammar_spend(r->g, 30 + json_string_length(name)) && json_is_string(name))
        grammar_has_memory(r->g, !json_object_set_new(names, json_string_value(name), json_true()));
}

json_t *conjunction_required(schema_reader *r, const conjunction *all) {
    json_t *names = json_object();
    for (uint32_t i = 0; i < all->count; i++) {
        // Pydantic leaves a discriminator with a default out of "required", and yet needs it.
        if (!all->judged && json_object_get(all->items[i], "oneOf"))
            require(r, names, json_object_get(json_object_get(all->items[i], "discriminator"), "propertyName"));
        const json_t *listed = json_object_get(all->items[i], "required");
        for (size_t k = 0; k < json_array_size(listed) && !r->g->failure.status; k++)
            require(r, names, json_array_get(listed, k));
    }
    return names;
}

unsigned value_type(const json_t *value) {
    // In the order of json_type.
    static const uint8_t types[] = {TYPE_OBJECT,  TYPE_ARRAY,   TYPE_STRING,  TYPE_INTEGER,
                                    TYPE_INTEGER, TYPE_BOOLEAN, TYPE_BOOLEAN, TYPE_NULL};
    return json_real_value(value) != floor(json_real_value(value)) ? TYPE_FRACTION : types[json_typeof(value)];
}

static bool values_equal(const json_t *a, const json_t *b) {
    if (json_typeof(a) != json_typeof(b) && json_is_number(a) && json_is_number(b))
        return json_number_value(a) == json_number_value(b);
    return json_equal(a, b);
}

bool values_may_be_equal(const json_t *a, const json_t *b) {
    return value_type(a) & value_type(b) & (TYPE_ARRAY | TYPE_OBJECT) || values_equal(a, b);
}

uint64_t value_weight(const json_t *value) {
    return 2 + (value_type(value) >= TYPE_ARRAY ? 8 * json_dumpb(value, NULL, 0, 0) : json_string_length(value) / 16);
}

static bool lists(schema_reader *r, const json_t *list, const json_t *value,
                  bool (*equal)(const json_t *, const json_t *)) {
    uint64_t cost = value_weight(value);
    for (size_t i = 0; i < json_array_size(list) && grammar_spend(r->g, cost); i++)
        if (equal(value, json_array_get(list, i)))
            return true;
    return false;
}

// With `equal` telling which of the first list's values the others have.
static json_t *common_values(schema_reader *r, const conjunction *all, bool (*equal)(const json_t *, const json_t *)) {
    const char *constant_keyword = all->judged && r->draft == 4 ? NULL : "const";
    json_t *only = json_object_get(conjunction_find(all, "const"), constant_keyword);
    const json_t *list = only ? NULL : json_object_get(conjunction_find(all, "enum"), "enum");
    if (!only && !list)
        return NULL;
    json_t *values = json_array();
    for (size_t k = 0; k < (only ? 1 : json_array_size(list)) && !r->g->failure.status; k++) {
        json_t *value = only ? only : json_array_get(list, k);
        bool allowed =
            grammar_spend(r->g, (20 + value_weight(value)) * all->count) && !(value_type(value) & all->excluded);
        for (uint32_t i = 0; allowed && i < all->count; i++) {
            const json_t *constant = json_object_get(all->items[i], constant_keyword);
            const json_t *other = keyword_value(all->items[i], "enum");
            allowed =
                (!constant || equal(value, constant)) && (!other || other == list || lists(r, other, value, equal));
            allowed &=
                equal != values_equal || !lists(r, json_object_get(all->items[i], EXCEPT), value, values_may_be_equal);
        }
        if (allowed)
            grammar_has_memory(r->g, !json_array_append(values, value));
    }
    grammar_has_memory(r->g, values != NULL);
    return values;
}

json_t *conjunction_values(schema_reader *r, const conjunction *all) {
    return common_values(r, all, values_equal);
}

static bool disjoint(schema_reader *r, const conjunction *a, const conjunction *b, uint32_t depth);

static bool values_differ(schema_reader *r, const conjunction *a, const conjunction *b) {
    json_t *ours = common_values(r, a, values_may_be_equal);
    json_t *theirs = ours ? common_values(r, b, values_may_be_equal) : NULL;
    bool differ = ours != NULL;
    for (size_t i = 0; differ && i < json_array_size(ours); i++) {
        const json_t *value = json_array_get(ours, i);
        differ = theirs ? !lists(r, theirs, value, values_may_be_equal) : value_type(value) & b->excluded;
    }
    json_decref(ours);
    json_decref(theirs);
    return differ;
}

static bool a_property_differs(schema_reader *r, const conjunction *a, const conjunction *b, uint32_t depth) {
    json_t *names = conjunction_required(r, a);
    bool differs = false;
    for (void *at = json_object_iter(names); at && !differs; at = json_object_iter_next(names, at)) {
        conjunction ours = conjunction_property(r, a, json_object_iter_key(at));
        conjunction theirs = conjunction_property(r, b, json_object_iter_key(at));
        differs = disjoint(r, &ours, &theirs, depth - 1);
    }
    json_decref(names);
    return differs;
}

// Whether something about `a` rules out `b`.
static bool excludes(schema_reader *r, const conjunction *a, const conjunction *b, uint32_t depth) {
    unsigned common = TYPE_ANY & ~(a->excluded | b->excluded);
    if (!common || values_differ(r, a, b))
        return true;
    if (!(common & ~TYPE_NUMBER)) {
        double least, most, other_least, other_most;
        conjunction_bounds(a, &least, &most);
        conjunction_bounds(b, &other_least, &other_most);
        if (most < other_least && fabs(most) < 0x1p52)
            return true;
    }
    if (!depth)
        return false;
    if (common == TYPE_OBJECT && a_property_differs(r, a, b, depth))
        return true;
    const json_t *owner, *branches = conjunction_open_union(a, &owner);
    for (size_t i = 0; i < json_array_size(branches); i++) {
        conjunction branch = conjunction_branch(r, a, branches, i);
        if (!disjoint(r, &branch, b, depth - 1))
            return false;
    }
    return branches != NULL;
}

static bool disjoint(schema_reader *r, const conjunction *a, const conjunction *b, uint32_t depth) {
    return grammar_spend(r->g, 100) && (excludes(r, a, b, depth) || excludes(r, b, a, depth));
}

bool conjunctions_disjoint(schema_reader *r, const conjunction *a, const conjunction *b) {
    // The difference is nearly always close to the top, and recursive schemas go down forever.
    for (uint32_t depth = 1; depth <= 3; depth++)
        if (disjoint(r, a, b, depth))
            return true;
    return false;
}
