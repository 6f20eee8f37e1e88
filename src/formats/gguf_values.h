// Reading GGUF's numbers, strings and arrays from the part of a file that has arrived.
#pragma once

#include "formats/reader.h"

typedef enum gguf_type {
    GGUF_U8,
    GGUF_I8,
    GGUF_U16,
    GGUF_I16,
    GGUF_U32,
    GGUF_I32,
    GGUF_F32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_U64,
    GGUF_I64,
    GGUF_F64,
    GGUF_TYPE_COUNT,
} gguf_type;

// A read past the end sets `needed` and fails without an error. The caller fetches more and reads the entry again.
typedef struct gguf_cursor {
    span bytes;
    size_t position;
    uint64_t needed; // the least size of a file that has the bytes asked for
} gguf_cursor;

bool gguf_read_number(gguf_cursor *cursor, size_t bytes, uint64_t *number);
bool gguf_read_string(gguf_cursor *cursor, span *string);
// Reads a type and a value of that type. Allocates only once all of it is there.
bool gguf_read_value(gguf_cursor *cursor, arena *memory, meta_value *value, gnl_error *error);

meta_value gguf_array_item(const meta_value *array, size_t index);
