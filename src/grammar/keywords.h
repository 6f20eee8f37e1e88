// Checks one schema's keywords, follows its "$ref", and words what is wrong with it.
#pragma once

#include "grammar/rules.h"

enum {
    TYPE_NULL = 1,
    TYPE_BOOLEAN = 2,
    TYPE_INTEGER = 4,
    TYPE_FRACTION = 8,
    TYPE_STRING = 16,
    TYPE_ARRAY = 32,
    TYPE_OBJECT = 64,
    TYPE_NUMBER = TYPE_INTEGER | TYPE_FRACTION,
    TYPE_ANY = 127,
};

// Keywords of the schemas that the compiler derives from a user's.
#define DERIVED "\1derived" // it only narrows a value, and declares nothing
#define NONE_OF "\1noneOf"  // a list of schemas that the value must not satisfy
#define EXCEPT "\1except"   // a list of values that it must not be

// Zero but for the first six. Free it with schema_reader_free.
typedef struct schema_reader {
    grammar *g;
    const json_t *root;
    const char *name;
    bool lenient;
    bool loose;        // it also skips the keywords that tell what a value must not be
    uint32_t draft;    // of JSON Schema: 4, 6, 7, 2019 or 2020
    json_t *derived;   // by what they were derived from
    bool negates;      // some schema has such a keyword
    interner checked;  // what is known of each schema
    interner patterns; // whether each can be enforced
    uint32_t depth;
    bool rebased; // a schema other than the root has an "$id"
    bool refers;  // some schema has a "$ref"
    bool located; // the failure names its place
} schema_reader;

void schema_reader_free(schema_reader *r);
uint32_t schema_draft(const json_t *root);

// Fails with a message that names the keyword and the place of `schema`. Returns 0. A lenient reader
// passes over GNL_ERROR_UNSUPPORTED, and notes the keyword as skipped.
uint32_t schema_refuse(schema_reader *r, const json_t *schema, gnl_status status, const char *keyword, const char *why);
// Puts the place of `schema` before the grammar's failure.
void schema_locate_failure(schema_reader *r, const json_t *schema);

typedef struct schema_traits {
    uint8_t excluded;    // types that it rules out
    uint8_t hinted;      // types that it has keywords for
    uint8_t height;      // of the schemas that apply to the same value, itself among them
    bool typed : 1;      // it has a "type"
    bool constrains : 1; // by more than "$ref" and "allOf"
    bool entered : 1;
} schema_traits;

// Also checks the schemas that apply to the same value, which must not lead back to this one.
schema_traits schema_check(schema_reader *r, const json_t *schema);
// False if the reader is lenient, and skips this regular expression of that keyword.
bool schema_takes_pattern(schema_reader *r, const char *keyword, const char *pattern);
// What its "$ref" points to, or NULL.
const json_t *schema_referent(schema_reader *r, const json_t *schema);
