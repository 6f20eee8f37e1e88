// Many allocations that are freed together.
#pragma once

#include <stddef.h>

// Zero is empty.
typedef struct arena {
    struct arena_block *newest;
    size_t bytes; // taken from the system so far
} arena;

// Zeroed and aligned for any type; NULL when memory runs out.
void *arena_alloc(arena *memory, size_t count, size_t size);
// A NUL-terminated copy.
char *arena_string(arena *memory, const char *bytes, size_t length);
void arena_free(arena *memory);
