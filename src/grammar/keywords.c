#include "grammar/keywords.h"

#include "base/numbers.h"
#include "grammar/derived.h"
#include "grammar/regex.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_HEIGHT = 64 };

// What a keyword's value may be.
enum {
    REFUSED = 0,
    OBJECT = 1 << JSON_OBJECT,
    LIST = 1 << JSON_ARRAY,
    STRING = 1 << JSON_STRING,
    NUMBER = 1 << JSON_INTEGER | 1 << JSON_REAL,
    BOOLEAN = 1 << JSON_TRUE | 1 << JSON_FALSE,
    SCHEMA = OBJECT | BOOLEAN,
    ANYTHING = 255,
    COUNT = NUMBER | 256,
};

// Any other keyword is an annotation, to validators as well.
static const struct {
    const char *name;
    uint16_t value;
    uint8_t type;
} keywords[] = {
    {"$ref", STRING, 0},
    {"allOf", LIST, 0},
    {"type", STRING | LIST, 0},
    {"enum", LIST, 0},
    {"const", ANYTHING, 0},
    {"anyOf", LIST, 0},
    {"oneOf", LIST, 0},
    {"not", SCHEMA, 0},
    {"properties", OBJECT, TYPE_OBJECT},
    {"required", LIST, TYPE_OBJECT},
    {"additionalProperties", SCHEMA, TYPE_OBJECT},
    {"propertyNames", SCHEMA, TYPE_OBJECT},
    {"minProperties", COUNT, TYPE_OBJECT},
    {"maxProperties", COUNT, TYPE_OBJECT},
    {"items", SCHEMA | LIST, TYPE_ARRAY},
    {"prefixItems", LIST, TYPE_ARRAY},
    {"minItems", COUNT, TYPE_ARRAY},
    {"maxItems", COUNT, TYPE_ARRAY},
    {"uniqueItems", BOOLEAN, TYPE_ARRAY},
    {"minLength", COUNT, TYPE_STRING},
    {"maxLength", COUNT, TYPE_STRING},
    {"pattern", STRING, TYPE_STRING},
    {"format", STRING, 0},
    {"minimum", NUMBER, TYPE_NUMBER},
    {"maximum", NUMBER, TYPE_NUMBER},
    {"exclusiveMinimum", NUMBER | BOOLEAN, TYPE_NUMBER},
    {"exclusiveMaximum", NUMBER | BOOLEAN, TYPE_NUMBER},
    {"multipleOf", NUMBER, TYPE_NUMBER},
    {"patternProperties", OBJECT, TYPE_OBJECT},
    {"dependencies", OBJECT, TYPE_OBJECT},
    {"dependentRequired", OBJECT, TYPE_OBJECT},
    {"dependentSchemas", OBJECT, TYPE_OBJECT},
    {"if", SCHEMA, 0},
    {NONE_OF, LIST, 0},
    {EXCEPT, LIST, 0},
    {"contains", REFUSED, 0},
    {"unevaluatedItems", REFUSED, 0},
    {"unevaluatedProperties", REFUSED, 0},
    {"$dynamicRef", REFUSED, 0},
    {"$recursiveRef", REFUSED, 0},
};
enum { REFERRING_KEYWORDS = 2 };

// Appends the way from `from` to `target`. Only failures need one, so it is searched for and not carried along.
static bool find_path(const json_t *from, const json_t *target, text *path) {
    size_t length = path->length;
    void *at = json_object_iter((json_t *)from);
    for (size_t i = 0; from != target && (at || i < json_array_size(from)); i++) {
        if (at)
            text_printf(path, "/%s", json_object_iter_key(at));
        else
            text_printf(path, "/%zu", i);
        if (find_path(at ? json_object_iter_value(at) : json_array_get(from, i), target, path))
            return true;
        text_truncate(path, length);
        at = json_object_iter_next((json_t *)from, at);
    }
    return from == target;
}

void schema_locate_failure(schema_reader *r, const json_t *schema) {
    if (r->located)
        return;
    r->located = true;
    text path = {0};
    find_path(r->root, schema, &path); // a derived schema has none
    gnl_error *failure = &r->g->failure;
    error_set(failure, failure->status, "%s%.400s: %s", r->name, text_string(&path), failure->message);
    text_free(&path);
}

uint32_t schema_refuse(schema_reader *r, const json_t *schema, gnl_status status, const char *keyword,
                       const char *why) {
    if (r->lenient && status == GNL_ERROR_UNSUPPORTED) {
        grammar_skip(r->g, keyword);
    } else if (!r->g->failure.status) {
        error_set(&r->g->failure, status, "\"%s\" %s", keyword, why);
        schema_locate_failure(r, schema);
    }
    return 0;
}

// What is wrong with a keyword only skips it, for a lenient reader.
static void refuse_malformed(schema_reader *r, const json_t *schema, const char *keyword, const char *why) {
    schema_refuse(r, schema, r->lenient ? GNL_ERROR_UNSUPPORTED : GNL_ERROR_ARGUMENT, keyword, why);
}

void schema_reader_free(schema_reader *r) {
    interner_free(&r->checked);
    interner_free(&r->patterns);
    json_decref(r->derived);
}

uint32_t schema_draft(const json_t *root) {
    const char *address = json_string_value(json_object_get(root, "$schema"));
    const char *number = address ? strstr(address, "draft-0") : NULL;
    if (number)
        return number[7] < '6' ? 4 : 6 + (number[7] > '6');
    return address && strstr(address, "2019") ? 2019 : 2020;
}

// Reads the next part of a JSON pointer in a URI's fragment, and returns what follows it.
static const char *read_segment(const char *at, text *segment) {
    text_truncate(segment, 0);
    for (; *at && *at != '/'; at++) {
        char byte = *at;
        if (byte == '%' && hex_digit((uint8_t)at[1]) < 16 && hex_digit((uint8_t)at[2]) < 16) {
            byte = (char)(hex_digit((uint8_t)at[1]) * 16 + hex_digit((uint8_t)at[2]));
            at += 2;
        } else if (byte == '~' && (at[1] == '0' || at[1] == '1')) {
            byte = *++at == '0' ? '~' : '/';
        }
        text_append(segment, &byte, 1);
    }
    return at;
}

const json_t *schema_referent(schema_reader *r, const json_t *schema) {
    const char *at = json_string_value(json_object_get(schema, "$ref"));
    if (!at || !grammar_spend(r->g, 4 * strlen(at)))
        return NULL;
    const json_t *found = *at == '#' ? r->root : NULL;
    text segment = {0};
    for (at++; found && *at == '/';) {
        at = read_segment(at + 1, &segment);
        const char *name = text_string(&segment);
        char *end = NULL;
        size_t index = strtoul(name, &end, 10);
        found = json_is_array(found) && *name && !*end ? json_array_get(found, index) : json_object_get(found, name);
    }
    grammar_has_memory(r->g, !segment.failed);
    text_free(&segment);
    if (found && !*at)
        return found;
    refuse_malformed(r, schema, "$ref", "points to no part of this schema; write it as #/$defs/name");
    return NULL;
}

bool schema_takes_pattern(schema_reader *r, const char *keyword, const char *pattern) {
    if (!r->lenient)
        return true;
    enum { UNKNOWN, TAKEN, SKIPPED };
    uint32_t id = intern(&r->patterns, pattern, strlen(pattern));
    if (!grammar_has_memory(r->g, !r->patterns.failed) || !grammar_spend(r->g, strlen(pattern)))
        return false;
    uint32_t *verdict = &r->patterns.items[id].value;
    if (*verdict == UNKNOWN)
        *verdict = regex_is_supported(r->g, pattern) ? TAKEN : SKIPPED;
    if (*verdict == SKIPPED)
        grammar_skip(r->g, keyword);
    return *verdict == TAKEN;
}

// 0 if it names none.
static unsigned types_named(const json_t *name) {
    static const char *const names[] = {"null", "boolean", "integer", "number", "string", "array", "object"};
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        if (json_is_string(name) && !strcmp(json_string_value(name), names[i]))
            return 1U << i == TYPE_FRACTION ? TYPE_NUMBER : 1U << i;
    return 0;
}

static unsigned types_listed(const json_t *value) {
    unsigned types = types_named(value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        unsigned named = types_named(json_array_get(value, i));
        if (!named)
            return 0;
        types |= named;
    }
    return types;
}

// C strings cannot carry a NUL, so no name or pattern may have one.
static bool is_plain_string(const json_t *value) {
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool is_well_formed(const char *name, unsigned expected, const json_t *value) {
    double number = json_number_value(value);
    bool ok = expected >> json_typeof(value) & 1;
    if (expected == COUNT)
        return ok && number >= 0 && number == floor(number);
    if (!strcmp(name, "type"))
        return types_listed(value);
    for (size_t i = 0; !strcmp(name, "required") && i < json_array_size(value); i++)
        ok = ok && is_plain_string(json_array_get(value, i));
    return expected == STRING ? is_plain_string(value) : ok;
}

static schema_traits read_keywords(schema_reader *r, const json_t *schema) {
    schema_traits traits = {0};
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        const char *name = keywords[i].name;
        const json_t *value = json_object_get(schema, name);
        if (!value || (r->lenient && json_is_null(value) && keywords[i].value != ANYTHING))
            continue;
        if (keywords[i].value == REFUSED)
            schema_refuse(r, schema, GNL_ERROR_UNSUPPORTED, name, "cannot be enforced; remove it");
        else if (!is_well_formed(name, keywords[i].value, value))
            refuse_malformed(r, schema, name, "has a value that JSON Schema does not allow; correct it");
        traits.hinted |= keywords[i].type;
        traits.constrains |= i >= REFERRING_KEYWORDS;
    }
    const json_t *type = json_object_get(schema, "type"), *negated = json_object_get(schema, "not");
    traits.typed = types_listed(type) != 0;
    traits.excluded = traits.typed ? TYPE_ANY & ~types_listed(type) : 0;
    // Zod writes "never" as {"not": {}}.
    if (json_is_false(schema) || json_is_true(negated) || (json_is_object(negated) && !json_object_size(negated)))
        traits.excluded = TYPE_ANY;
    else if (r->loose && json_is_object(negated))
        grammar_skip(r->g, "not");
    r->negates |= json_is_object(negated);
    r->rebased |= schema != r->root && json_is_string(json_object_get(schema, "$id"));
    r->refers |= json_object_get(schema, "$ref") != NULL;
    if (r->rebased && r->refers)
        schema_refuse(r, schema, GNL_ERROR_UNSUPPORTED, "$id", "below the root changes what \"$ref\" means; remove it");
    if (!r->lenient && !(SCHEMA >> json_typeof(schema) & 1))
        schema_refuse(r, schema, GNL_ERROR_ARGUMENT, "schema", "must be an object or a boolean; correct it");
    return traits;
}

static uint8_t height_below(schema_reader *r, const json_t *schema) {
    static const char *const joins[] = {"allOf", "anyOf", "oneOf"};
    const json_t *referent = schema_referent(r, schema);
    uint8_t height = referent ? schema_check(r, referent).height : 0;
    const json_t *singles[] = {json_object_get(schema, "not"), derived_condition(r, schema),
                               derived_dependencies(r, schema)};
    for (size_t k = 0; k < COUNT_OF(singles); k++) {
        uint8_t part = singles[k] ? schema_check(r, singles[k]).height : 0;
        height = MAX(height, part);
    }
    for (size_t k = 0; k < COUNT_OF(joins); k++) {
        const json_t *parts = json_object_get(schema, joins[k]);
        for (size_t i = 0; i < json_array_size(parts); i++) {
            uint8_t part = schema_check(r, json_array_get(parts, i)).height;
            height = MAX(height, part);
        }
    }
    return height;
}

schema_traits schema_check(schema_reader *r, const json_t *schema) {
    _Static_assert(sizeof(schema_traits) <= sizeof(uint32_t), "traits are kept in an interner's values");
    schema_traits traits = {0};
    uint32_t id = intern(&r->checked, (const void *)&schema, sizeof(const json_t *));
    if (!grammar_has_memory(r->g, !r->checked.failed) || r->g->failure.status)
        return traits;
    memcpy(&traits, &r->checked.items[id].value, sizeof traits);
    if (traits.entered && !traits.height)
        schema_refuse(r, schema, GNL_ERROR_ARGUMENT, "$ref", "leads back here with no value between; break the loop");
    if (traits.entered || !grammar_spend(r->g, 200))
        return traits;
    traits = read_keywords(r, schema);
    traits.entered = true;
    memcpy(&r->checked.items[id].value, &traits, sizeof traits);
    traits.height = 1 + (++r->depth > MAX_HEIGHT ? MAX_HEIGHT : height_below(r, schema));
    r->depth--;
    if (traits.height > MAX_HEIGHT)
        schema_refuse(r, schema, GNL_ERROR_LIMIT, "$ref", "and unions nest more than 64 deep; flatten them");
    memcpy(&r->checked.items[id].value, &traits, sizeof traits);
    return traits;
}
