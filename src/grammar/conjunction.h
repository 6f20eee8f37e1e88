// The schemas that one value must satisfy together, with "$ref" and "allOf" followed, and what they say of it.
#pragma once

#include "grammar/keywords.h"

enum { MAX_CONJUNCTS = 64 };

// Zero allows any value.
typedef struct conjunction {
    uint32_t count;
    uint32_t settled; // so many of the schemas that it must not satisfy are ruled out by the others
    // It tells what a validator may accept, and so holds only what the schema's draft defines. Any other tells what is
    // written, and may be narrower.
    uint32_t judged;
    uint8_t excluded; // types that some "type" leaves out
    uint8_t hinted;   // types that have keywords here
    bool typed;       // some schema has a "type"
    bool bare;        // a string has no quotes
    // Besides schemas, the list of each union that has a branch among them.
    const json_t *items[MAX_CONJUNCTS];
} conjunction;

// Checks the keywords of `schema`, which may be NULL, and adds it.
void conjunction_add(schema_reader *r, conjunction *all, const json_t *schema);
// `all` with one branch of a union.
conjunction conjunction_branch(schema_reader *r, const conjunction *all, const json_t *branches, size_t index);
// The schemas for the value of a property.
typedef struct schema_list {
    uint32_t count;
    const json_t *items[MAX_CONJUNCTS];
} schema_list;
schema_list conjunction_property_schemas(schema_reader *r, const conjunction *all, const char *key);
conjunction conjunction_property(schema_reader *r, const conjunction *all, const char *key);
// For the value of an undeclared key that matches just those "patternProperties" that are keys of `matched`.
conjunction conjunction_other_property(schema_reader *r, const conjunction *all, const json_t *matched);
// NULL allows any value.
const json_t *schema_of_item(const json_t *schema, size_t index);
conjunction conjunction_item(schema_reader *r, const conjunction *all, size_t index);

// The first schema with this keyword, or NULL.
const json_t *conjunction_find(const conjunction *all, const char *keyword);
// The branches of the first union that has none chosen, or NULL. `owner` gets its schema.
const json_t *conjunction_open_union(const conjunction *all, const json_t **owner);
// The next schema that the value must not satisfy, or NULL.
const json_t *conjunction_open_exclusion(const schema_reader *r, const conjunction *all);
// The tightest of a pair of keywords such as "minItems" and "maxItems".
void conjunction_counts(const conjunction *all, const char *minimum, const char *maximum, uint32_t *least,
                        uint32_t *most);
// Inclusive.
void conjunction_bounds(const conjunction *all, double *least, double *most);
// How many items have schemas of their own.
size_t conjunction_prefix_length(const conjunction *all);
// A new object whose keys are the required properties.
json_t *conjunction_required(schema_reader *r, const conjunction *all);
// A new array of the values that the types and every "enum" and "const" allow; NULL if there is neither keyword.
json_t *conjunction_values(schema_reader *r, const conjunction *all);

// What a validator may accept under `schema`.
conjunction conjunction_judged(schema_reader *r, const json_t *schema);
// True only if no value satisfies both.
bool conjunctions_disjoint(schema_reader *r, const conjunction *a, const conjunction *b);

// The work of comparing it with another.
uint64_t value_weight(const json_t *value);
// The types that are left once a schema with no "type" has taken it from its keywords.
unsigned conjunction_types(const conjunction *all);
unsigned value_type(const json_t *value);
// True unless they certainly differ; 1 is 1.0.
bool values_may_be_equal(const json_t *a, const json_t *b);
