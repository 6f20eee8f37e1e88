#include "tokenizer/pair_map.h"

#include "base/numbers.h"

#include <stdlib.h>

static uint64_t key_of(uint32_t left, uint32_t right) {
    return ~((uint64_t)left << 32 | right);
}

static pair_entry *slot_of(const pair_map *map, uint64_t key) {
    size_t at = (size_t)((key ^ key >> 29) * 0x9e3779b97f4a7c15U >> 32);
    for (;; at++) {
        pair_entry *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->key == key || slot->key == 0)
            return slot;
    }
}

bool pair_map_reserve(pair_map *map, size_t count) {
    if (count <= map->capacity / 2)
        return true;
    if (count > (size_t)1 << 26)
        return false;
    pair_map grown = {.count = map->count, .capacity = power_of_two_above((uint32_t)count * 2)};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *slot_of(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

const pair_entry *pair_map_find(const pair_map *map, uint32_t left, uint32_t right) {
    const pair_entry *slot = map->count ? slot_of(map, key_of(left, right)) : NULL;
    return slot && slot->key ? slot : NULL;
}

pair_entry *pair_map_insert(pair_map *map, uint32_t left, uint32_t right) {
    if (!pair_map_reserve(map, map->count + 1))
        return NULL;
    pair_entry *slot = slot_of(map, key_of(left, right));
    if (!slot->key) {
        *slot = (pair_entry){.key = key_of(left, right), .token = -1};
        map->count++;
    }
    return slot;
}

void pair_map_free(pair_map *map) {
    free(map->slots);
    *map = (pair_map){0};
}
