#pragma once

#include "base/text.h"

#include <jansson.h>

// Appends compact JSON. NULL stands for memory that ran out.
void json_append(text *to, const json_t *value);
