#include "grammar/derived.h"

#include "base/numbers.h"
#include "grammar/patterns.h"

#include <stdio.h>

// Takes `made` over. Gives the schema that was first made for this purpose, source and name.
static const json_t *keep(schema_reader *r, char purpose, const json_t *source, const char *name, json_t *made) {
    text key = {0};
    text_printf(&key, "%c%p %s", purpose, (const void *)source, name);
    r->derived = r->derived ? r->derived : json_object();
    json_t *kept = json_object_get(r->derived, text_string(&key));
    bool fine = kept || (!key.failed && !json_object_set_new(made, DERIVED, json_true()) &&
                         !json_object_set_nocheck(r->derived, key.data, made));
    kept = kept ? kept : made;
    fine = grammar_has_memory(r->g, fine) && grammar_spend(r->g, 400 + 4 * key.length);
    json_decref(made);
    text_free(&key);
    return fine ? kept : NULL;
}

static const json_t *schema_at(const json_t *schema, const char *keyword) {
    const json_t *value = json_object_get(schema, keyword);
    return json_is_object(value) || json_is_boolean(value) ? value : NULL;
}

// Whether the reader enforces this keyword, which tells what a value must not be.
static bool takes_negation(schema_reader *r, const char *keyword) {
    r->negates = true;
    if (r->loose)
        grammar_skip(r->g, keyword);
    return !r->loose;
}

const json_t *derived_condition(schema_reader *r, const json_t *schema) {
    const json_t *condition = schema_at(schema, "if");
    const json_t *then = schema_at(schema, "then"), *otherwise = schema_at(schema, "else");
    if (!condition || !(then || otherwise) || !takes_negation(r, "if"))
        return NULL;
    return keep(
        r, 'i', schema, "",
        json_pack("{s[{s[OO*]} {sO s[O*]}]}", "anyOf", "allOf", condition, then, "not", condition, "allOf", otherwise));
}

// Either the key is absent, or it comes with all that it needs.
static json_t *dependency(schema_reader *r, const char *key, const json_t *needs) {
    bool listed = json_is_array(needs);
    return json_pack("{s[O {s[s] s[o]}]}", "anyOf", derived_absent(r, key), "required", key, "allOf",
                     listed ? json_pack("{sO}", "required", needs) : json_incref((json_t *)needs));
}

const json_t *derived_dependencies(schema_reader *r, const json_t *schema) {
    static const char *const keywords[] = {"dependencies", "dependentRequired", "dependentSchemas"};
    json_t *parts = NULL, *needs = NULL;
    const char *key = NULL;
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        json_t *all = json_object_get(schema, keywords[i]);
        if (!json_object_size(all) || !takes_negation(r, keywords[i]))
            continue;
        parts = parts ? parts : json_array();
        json_object_foreach(all, key, needs) {
            if (grammar_spend(r->g, 400))
                grammar_has_memory(r->g, !json_array_append_new(parts, dependency(r, key, needs)));
        }
    }
    return parts ? keep(r, 'd', schema, "", json_pack("{so}", "allOf", parts)) : NULL;
}

const json_t *derived_none_of(schema_reader *r, const json_t *list, size_t spared) {
    char name[24];
    snprintf(name, sizeof name, "%zu", spared);
    json_t *others = grammar_spend(r->g, 8 * json_array_size(list)) ? json_copy((json_t *)list) : NULL;
    json_array_remove(others, spared);
    return keep(r, 'n', list, name, json_pack("{so}", NONE_OF, others));
}

const json_t *derived_except(schema_reader *r, const json_t *values, bool single) {
    return keep(r, 'e', values, "", json_pack(single ? "{s[O]}" : "{sO}", EXCEPT, values));
}

const json_t *derived_absent(schema_reader *r, const char *key) {
    return keep(r, 'a', NULL, key, json_pack("{s{sb}}", "properties", key, false));
}

const json_t *derived_wrong_property(schema_reader *r, const char *key, const json_t *schema) {
    return keep(r, 'p', schema, key, json_pack("{s[s] s{s{sO}}}", "required", key, "properties", key, "not", schema));
}

const json_t *derived_wrong_item(schema_reader *r, const json_t *schema) {
    return keep(r, 't', schema, "", json_pack("{si s[{sO}]}", "minItems", 1, "prefixItems", "not", schema));
}

const json_t *derived_mismatch(schema_reader *r, const json_t *pattern) {
    text opposite = {0};
    pattern_add_mismatch(&opposite, json_string_value(pattern));
    json_t *made = opposite.failed ? NULL : json_pack("{ss}", "pattern", opposite.data);
    text_free(&opposite);
    return keep(r, 'm', pattern, "", made);
}

const json_t *derived_bound(schema_reader *r, const char *keyword, const json_t *bound, int step) {
    json_t *moved = step ? json_real(json_number_value(bound) + step) : json_incref((json_t *)bound);
    return keep(r, 'b', bound, keyword, json_pack("{so}", keyword, moved));
}
