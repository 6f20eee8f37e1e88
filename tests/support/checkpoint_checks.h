// Assertions shared by the tests of model files.
#pragma once

#include "formats/checkpoint.h"
#include "support/testing.h"

#include <stdio.h>

#define BYTES(literal) ((span){literal, sizeof(literal) - 1})

static inline span text_bytes(const text *buffer) {
    return (span){buffer->data, buffer->length};
}

// `opened` is what an attempt to open a model returned.
void assert_refused(const void *opened, const gnl_error *error, const char *part_of_message);
// Reads all metadata, and checks that every tensor is found by name and lies alone inside a file of `file_bytes`.
void assert_consistent(const checkpoint *source, uint64_t file_bytes);
