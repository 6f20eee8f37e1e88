// The members of a request's JSON. A reader leaves its result alone when the member is absent.
#pragma once

#include "base/text.h"
#include "chat/api_error.h"
#include "gunnel.h"

// Absent and null mean the same in a request.
static inline json_t *member(const json_t *object, const char *key) {
    json_t *found = json_object_get(object, key);
    return json_is_null(found) ? NULL : found;
}

// NULL and empty for what is not a string.
static inline span string_span(const json_t *string) {
    return (span){json_string_value(string), json_string_length(string)};
}

bool member_is(const json_t *object, const char *key, const char *string);

// Whether `name` is in a list such as " one two ".
bool name_is_listed(const char *list, const char *name);
// Always false.
bool refuse_member(const char *name, api_error *error);

// A request's body, which must be an object.
bool members_parse(json_t **body, const char *source, api_error *error);
bool member_number(const json_t *body, const char *name, double least, double most, float *number, api_error *error);
// With a `most` of INT32_MAX, larger numbers count as that.
bool member_count(const json_t *body, const char *name, uint32_t least, uint32_t most, uint32_t *count,
                  api_error *error);
bool member_flag(const json_t *body, const char *name, bool *flag, api_error *error);

// How many texts a member such as "prompt" holds: it is a string or a list of token ids, or a list of those.
size_t member_text_count(const json_t *body, const char *name);
// One of them as tokens, with the `flags` of gnl_tokenize. Free `ids` even if this fails.
bool member_text(const json_t *body, const char *name, size_t index, const gnl_model *model, unsigned flags,
                 gnl_tokens *tokens, api_error *error);
