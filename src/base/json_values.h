// Reads JSON as requests mean it.
#pragma once

#include "base/text.h"

#include <jansson.h>

// Absent and null mean the same in a request.
static inline json_t *member(const json_t *object, const char *key) {
    json_t *found = json_object_get(object, key);
    return json_is_null(found) ? NULL : found;
}

// NULL and empty for what is not a string.
static inline span string_span(const json_t *string) {
    return (span){json_string_value(string), json_string_length(string)};
}

static inline bool member_is(const json_t *object, const char *key, const char *string) {
    const json_t *value = json_object_get(object, key);
    return json_is_string(value) && span_is(string_span(value), string);
}

// Whether `name` is in a list such as " one two ".
static inline bool name_is_listed(const char *list, const char *name) {
    for (list++; *list; list += strcspn(list, " ") + 1)
        if (span_is((span){list, strcspn(list, " ")}, name))
            return true;
    return false;
}
