// Sorts the members of a completion request: gunnel's own, other engines' spellings of those, those that ask for what
// gunnel cannot do, and the unknown.
#pragma once

#include "base/api_error.h"
#include "base/text.h"

#include <jansson.h>

// Rewrites other spellings in `body` as gunnel's, and appends the unknown names to `ignored` (see ignored.h).
// Refuses all that it cannot do in one message.
bool parameter_names_sort(json_t *body, bool chat, float default_penalty, text *ignored, api_error *error);
