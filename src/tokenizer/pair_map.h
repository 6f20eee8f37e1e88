// A hash map from two small numbers to two more. It holds BPE merges and the edges of a trie.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pair_entry {
    uint64_t key; // zero in an empty slot
    uint32_t order;
    int32_t token;
} pair_entry;

// Zero is empty.
typedef struct pair_map {
    pair_entry *slots;
    size_t count, capacity;
} pair_map;

bool pair_map_reserve(pair_map *map, size_t count);
// NULL when absent.
const pair_entry *pair_map_find(const pair_map *map, uint32_t left, uint32_t right);
// The pair's entry, whose `order` is 0 and `token` -1 if it is new. NULL when memory runs out.
pair_entry *pair_map_insert(pair_map *map, uint32_t left, uint32_t right);
void pair_map_free(pair_map *map);
