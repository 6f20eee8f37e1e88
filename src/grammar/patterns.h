// Regular expressions for string formats and ranges of numbers. Each is added to a list, with the NUL that ends it.
#pragma once

#include "base/text.h"

void pattern_add(text *patterns, const char *pattern);
// Texts that do not contain `excluded`, which may be NULL.
void pattern_add_without(text *patterns, const char *excluded);
// False for a format that validators check and no pattern here can ensure. One that JSON Schema does not define adds
// nothing.
bool pattern_add_format(text *patterns, const char *format);
// JSON numbers that parse to a value from `least` to `most`. Those written as integers also fit 64 bits.
void pattern_add_number(text *patterns, double least, double most, bool integer);

// Appends what matches just these bytes, as part of a pattern.
void pattern_quote(text *pattern, span bytes);
