// Renders chat templates as jinja2 does under transformers' settings, and tracks which bytes came from the caller.
#pragma once

#include "base/text.h"

#include <jansson.h>
#include <stdatomic.h>

enum {
    JINJA_MAX_SOURCE_BYTES = 1 << 20,
    JINJA_MAX_NESTING = 100, // of tags and brackets in the source
    JINJA_MAX_DEPTH = 512,   // of evaluation, which counts macro calls, operands and nested values
    JINJA_MAX_RANGE = 100000,
    JINJA_MAX_STRING_BYTES = 64 << 20, // the output too
    JINJA_MAX_MEMORY_BYTES = 512 << 20,
    JINJA_MAX_STEPS = 400000000,
};

typedef struct jinja_desc {
    span source;
    json_t *variables;            // an object; all in it is untrusted, except...
    const json_t *trusted;        // ...the very strings (by identity) that this array holds. May be NULL.
    int64_t now;                  // seconds since 1970 in local time
    uint32_t max_steps;           // 0 is JINJA_MAX_STEPS
    uint64_t *steps;              // a running count, for renderings that share the limit. May be NULL
    const atomic_bool *cancelled; // another thread sets it to end the rendering. May be NULL
} jinja_desc;

// UTF-8 text with one flag per byte.
typedef struct flagged_text {
    text bytes, untrusted;
} flagged_text;

// Fails with GNL_ERROR_ARGUMENT when the template raises or cannot handle the variables, and with GNL_ERROR_FORMAT
// when it does not parse. `output` is empty after a failure.
bool jinja_render(const jinja_desc *desc, flagged_text *output, gnl_error *error);

static inline void flagged_text_free(flagged_text *flagged) {
    text_free(&flagged->bytes);
    text_free(&flagged->untrusted);
}
