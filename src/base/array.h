// Growing arrays, kept by their owner as a pointer and a capacity.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Returns the array, moved if need be. When memory runs out it is left as it was, and so is `*capacity`.
void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

// True when `items` has room for `wanted` items. New items are not cleared.
#define ARRAY_RESERVE(items, capacity, wanted)                                                                         \
    ((wanted) <= (capacity) ||                                                                                         \
     ((items) = array_grow((void *)(items), &(capacity), (wanted), sizeof *(items)), (wanted) <= (capacity)))
