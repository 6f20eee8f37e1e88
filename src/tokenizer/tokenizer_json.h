// Reads the sections of a Hugging Face tokenizer.json.
#pragma once

#include "tokenizer/internal.h"

#include <jansson.h>

// `data` is NULL unless `value` is a string.
static inline span json_span(const json_t *value) {
    return (span){json_string_value(value), json_string_length(value)};
}

static inline bool json_flag(const json_t *object, const char *key, bool otherwise) {
    const json_t *value = json_object_get(object, key);
    return json_is_boolean(value) ? json_is_true(value) : otherwise;
}

#define FAIL_MALFORMED(error, what)                                                                                    \
    FAIL(error, GNL_ERROR_FORMAT, "tokenizer.json has a malformed %s; download the model again", what)
#define FAIL_UNSUPPORTED(error, what, name)                                                                            \
    FAIL(error, GNL_ERROR_UNSUPPORTED, "tokenizer.json's %s '%.64s' is unsupported; use a GGUF file of this model",    \
         what, name)

// The normalizer and the pre-tokenizer. They decide how the vocabulary is spelled, so read them first.
bool tokenizer_json_steps(gnl_tokenizer *tokenizer, const json_t *root, gnl_error *error);
// The post-processor, after the vocabulary. `stated` tells whether it says which tokens go around a text.
bool tokenizer_json_frame(gnl_tokenizer *tokenizer, const json_t *root, bool *stated, gnl_error *error);
