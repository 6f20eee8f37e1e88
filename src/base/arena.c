#include "base/arena.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 * 1024 };

typedef struct arena_block {
    struct arena_block *older;
    size_t used, capacity;
    max_align_t data[];
} arena_block;

void *arena_alloc(arena *memory, size_t count, size_t size) {
    if (size && count > SIZE_MAX / 2 / size)
        return NULL;
    size_t bytes = ROUND_UP(count * size, _Alignof(max_align_t));
    arena_block *block = memory->newest;
    if (!block || block->capacity - block->used < bytes) {
        // A large request gets a block of its own, so that the open block keeps filling.
        bool alone = block && bytes > BLOCK_BYTES / 4;
        size_t capacity = alone ? bytes : MAX(bytes, BLOCK_BYTES);
        arena_block **link = alone ? &block->older : &memory->newest;
        block = calloc(1, sizeof *block + capacity);
        if (!block)
            return NULL;
        block->capacity = capacity;
        block->older = *link;
        *link = block;
        memory->bytes += capacity;
    }
    void *start = (char *)block->data + block->used;
    block->used += bytes;
    return start;
}

char *arena_string(arena *memory, const char *bytes, size_t length) {
    char *copy = arena_alloc(memory, length + 1, 1);
    if (copy && length)
        memcpy(copy, bytes, length);
    return copy;
}

void arena_free(arena *memory) {
    while (memory->newest) {
        arena_block *older = memory->newest->older;
        free(memory->newest);
        memory->newest = older;
    }
    memory->bytes = 0;
}
