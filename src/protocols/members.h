// The members of a request's JSON. A reader leaves its result alone when the member is absent.
#pragma once

#include "base/api_error.h"
#include "base/json_values.h"
#include "gunnel.h"

typedef struct token_budget token_budget;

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
// Whether one of them is a list of ids.
bool member_text_is_ids(const json_t *body, const char *name, size_t index);
// One of them as tokens, with the `flags` of gnl_tokenize. Free `ids` even if this fails.
bool member_text(const json_t *body, const char *name, size_t index, const gnl_model *model, unsigned flags,
                 token_budget budget, gnl_tokens *tokens, api_error *error);
// The same, with a prompt before a string.
bool member_text_after(span prompt, const json_t *body, const char *name, size_t index, const gnl_model *model,
                       unsigned flags, token_budget budget, gnl_tokens *tokens, api_error *error);
