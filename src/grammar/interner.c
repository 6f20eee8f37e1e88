#include "grammar/interner.h"

#include "base/array.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

// A word at a time, as masks spend much of their time here. The last few bytes are left to the comparison.
static uint32_t hash_words(const char *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        hash = (hash + word) * 0x9e3779b97f4a7c15U;
    }
    return (uint32_t)(hash >> 32);
}

static uint32_t *slot_of(const interner *set, const interned *wanted) {
    for (size_t at = wanted->hash;; at++) {
        uint32_t *slot = &set->slots[at & (set->slot_count - 1)];
        if (!*slot)
            return slot;
        const interned *item = &set->items[*slot - 1];
        if (item->hash == wanted->hash && item->size == wanted->size && !memcmp(item->data, wanted->data, item->size))
            return slot;
    }
}

static bool make_room(interner *set) {
    if (set->count * 2 >= set->slot_count) {
        size_t count = MAX(set->slot_count * 4, 256);
        uint32_t *slots = calloc(count, sizeof *slots);
        if (!slots)
            return false;
        free(set->slots);
        set->slots = slots;
        set->slot_count = count;
        for (uint32_t i = 0; i < set->count; i++)
            *slot_of(set, &set->items[i]) = i + 1;
    }
    return ARRAY_RESERVE(set->items, set->capacity, set->count + 1);
}

uint32_t intern(interner *set, const void *data, size_t size) {
    interned item = {data, (uint32_t)size, hash_words(data, size), 0};
    uint32_t *slot = make_room(set) ? slot_of(set, &item) : NULL;
    if (slot && *slot)
        return *slot - 1;
    void *copy = slot ? arena_alloc(&set->memory, size, 1) : NULL;
    if (!copy) {
        set->failed = true;
        return 0;
    }
    item.data = memcpy(copy, data, size);
    set->items[set->count] = item;
    *slot = (uint32_t)++set->count;
    return *slot - 1;
}

uint32_t interner_find(const interner *set, const void *data, size_t size) {
    interned item = {data, (uint32_t)size, hash_words(data, size), 0};
    uint32_t slot = set->slots ? *slot_of(set, &item) : 0;
    return slot ? slot - 1 : 0;
}

void interner_free(interner *set) {
    arena_free(&set->memory);
    free(set->items);
    free(set->slots);
    *set = (interner){0};
}
