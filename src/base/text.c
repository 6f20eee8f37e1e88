#include "base/text.h"

#include "base/array.h"
#include "base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

size_t valid_utf8_length(span bytes) {
    size_t at = 0;
    for (int32_t code = 0; at < bytes.length;) {
        utf8proc_ssize_t size =
            utf8proc_iterate((const uint8_t *)bytes.data + at, (utf8proc_ssize_t)MIN(bytes.length - at, 4), &code);
        if (size < 0)
            break;
        at += (size_t)size;
    }
    return at;
}

uint64_t span_hash(span bytes) {
    uint64_t hash = 0xcbf29ce484222325U; // FNV-1a
    for (size_t i = 0; i < bytes.length; i++)
        hash = (hash ^ (uint8_t)bytes.data[i]) * 0x100000001b3U;
    return hash ^ (hash >> 32);
}

static bool make_room(text *buffer, size_t extra) {
    if (buffer->failed || extra >= SIZE_MAX - buffer->length ||
        !ARRAY_RESERVE(buffer->data, buffer->capacity, buffer->length + extra + 1))
        buffer->failed = true;
    return !buffer->failed;
}

void text_append(text *buffer, const void *bytes, size_t length) {
    if (!make_room(buffer, length))
        return;
    if (length)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void text_add(text *buffer, const char *string) {
    text_append(buffer, string, strlen(string));
}

void text_printf(text *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !make_room(buffer, (size_t)length)) {
        buffer->failed = true;
        return;
    }
    va_start(arguments, format);
    vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}

void text_truncate(text *buffer, size_t length) {
    if (length < buffer->length) {
        buffer->length = length;
        buffer->data[length] = '\0';
    }
}

void text_free(text *buffer) {
    free(buffer->data);
    *buffer = (text){0};
}
