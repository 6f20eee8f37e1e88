// Regular expressions for string formats and ranges of numbers. Each is added to a list, with the NUL that ends it.
#pragma once

#include "base/text.h"

#include <jansson.h>

void pattern_add(text *patterns, const char *pattern);
// Texts in which `pattern` is not found.
void pattern_add_mismatch(text *patterns, const char *pattern);
// Texts that do not contain `excluded`, which may be NULL.
void pattern_add_without(text *patterns, const char *excluded);
// Texts that are no key of `object`, which may be NULL.
void pattern_add_none_of(text *patterns, json_t *object);
// False for a format that validators check and no pattern here can ensure. One that JSON Schema does not define adds
// nothing.
bool pattern_add_format(text *patterns, const char *format);
// JSON numbers that parse to a value from `least` to `most`. Integers fit 64 bits unless a bound is larger.
void pattern_add_number(text *patterns, double least, double most, bool integer);
