#pragma once

#include "base/text.h"

#include <jansson.h>

// Appends compact JSON, with the digits that a float needs. NULL stands for memory that ran out.
void json_append(text *to, const json_t *value);
// The same with those of a double.
void json_append_exact(text *to, const json_t *value);
// With jansson's flags, and so with spaces unless they say otherwise.
void json_append_with(text *to, const json_t *value, size_t flags);
