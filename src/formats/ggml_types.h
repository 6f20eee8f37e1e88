// The names and block sizes of ggml's tensor types, whether or not gunnel can compute with them.
#pragma once

#include <stdint.h>

enum { GGML_TYPE_ID_COUNT = 42 };

typedef struct ggml_layout {
    const char *name;
    uint16_t block_elements, block_bytes; // zero for a type that ggml has withdrawn
} ggml_layout;

// By the id that GGUF stores. NULL when unknown.
const ggml_layout *ggml_layout_of(uint32_t id);
