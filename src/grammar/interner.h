// Numbers equal values alike, from 0 in the order in which they are first seen.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct interned {
    const void *data; // never moves
    uint32_t size, hash;
    uint32_t value; // the owner's; 0 at first
} interned;

// Zero is empty.
typedef struct interner {
    arena memory;
    interned *items;
    size_t count, capacity;
    uint32_t *slots; // a hash table of numbers plus one
    size_t slot_count;
    bool failed;
} interner;

// When memory runs out it sets `failed` and returns 0.
uint32_t intern(interner *set, const void *data, size_t size);
// 0 too for a value that it has not seen.
uint32_t interner_find(const interner *set, const void *data, size_t size);
void interner_free(interner *set);
