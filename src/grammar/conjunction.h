// The schemas that one value must satisfy together, with "$ref" and "allOf" followed, and what they say of it.
#pragma once

#include "grammar/keywords.h"

enum { MAX_CONJUNCTS = 64 };

// Zero allows any value.
typedef struct conjunction {
    uint32_t count;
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
// For the value of a property; NULL is any that no schema declares.
conjunction conjunction_property(schema_reader *r, const conjunction *all, const char *key);
conjunction conjunction_item(schema_reader *r, const conjunction *all, size_t index);

// The first schema with this keyword, or NULL.
const json_t *conjunction_find(const conjunction *all, const char *keyword);
// The branches of the first union that has none chosen, or NULL. `owner` gets its schema.
const json_t *conjunction_open_union(const conjunction *all, const json_t **owner);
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

// True only if no value satisfies both.
bool conjunctions_disjoint(schema_reader *r, const conjunction *a, const conjunction *b);

// The work of comparing it with another.
uint64_t value_weight(const json_t *value);
// True unless they certainly differ; 1 is 1.0.
bool values_may_be_equal(const json_t *a, const json_t *b);
