// Reads the regular part of ECMAScript's patterns. Where validators differ, as on \d, \s and the dot, a text must
// satisfy them all.
#pragma once

#include "grammar/terms.h"

// The texts in which the pattern is found.
uint32_t regex_parse(terms *t, const char *pattern);
// Leaves the grammar as it was if the pattern is merely one that cannot be enforced.
bool regex_is_supported(grammar *g, const char *pattern);
// The value of a hexadecimal digit, or 16.
uint32_t hex_digit(uint32_t byte);
