// Byte strings: borrowed spans and a growing buffer.
#pragma once

#include "base/error.h"

#include <string.h>

// Borrowed bytes, not NUL-terminated.
typedef struct span {
    const char *data;
    size_t length;
} span;

static inline span span_of(const char *string) {
    return (span){string, strlen(string)};
}

static inline bool span_equal(span a, span b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool span_is(span a, const char *string) {
    return span_equal(a, span_of(string));
}

uint64_t span_hash(span bytes);
// The length of the longest start of `bytes` that is valid UTF-8.
size_t valid_utf8_length(span bytes);

// Zero is empty. `data` is NUL-terminated once anything was appended. When memory runs out, `failed` is set and
// later appends do nothing, so check it once at the end.
typedef struct text {
    char *data;
    size_t length, capacity;
    bool failed;
} text;

void text_append(text *buffer, const void *bytes, size_t length);
void text_add(text *buffer, const char *string);
void text_printf(text *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void text_truncate(text *buffer, size_t length);
void text_free(text *buffer);

// Never NULL.
static inline const char *text_string(const text *buffer) {
    return buffer->data ? buffer->data : "";
}
