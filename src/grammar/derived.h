// Schemas that the compiler derives from a user's: conditions as unions, and the ways to violate a keyword. Each is
// made once and kept by the reader, so that equal conjunctions have equal addresses. All are NULL after a failure.
#pragma once

#include "grammar/keywords.h"

// "if", "then" and "else" as a union. NULL if the schema has none.
const json_t *derived_condition(schema_reader *r, const json_t *schema);
// The same for "dependencies", "dependentRequired" and "dependentSchemas".
const json_t *derived_dependencies(schema_reader *r, const json_t *schema);

// None of the schemas in `list`, but for the one at `spared`, which may be past its end.
const json_t *derived_none_of(schema_reader *r, const json_t *list, size_t spared);
// Not this "enum", or with `single`, not this "const".
const json_t *derived_except(schema_reader *r, const json_t *values, bool single);
// An object that lacks this key.
const json_t *derived_absent(schema_reader *r, const char *key);
// An object that has this key, with a value that does not satisfy `schema`.
const json_t *derived_wrong_property(schema_reader *r, const char *key, const json_t *schema);
// An array whose first item does not satisfy `schema`.
const json_t *derived_wrong_item(schema_reader *r, const json_t *schema);
// A string in which this pattern is not found.
const json_t *derived_mismatch(schema_reader *r, const json_t *pattern);
// {keyword: bound + step}
const json_t *derived_bound(schema_reader *r, const char *keyword, const json_t *bound, int step);
