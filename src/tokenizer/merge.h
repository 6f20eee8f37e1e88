// Turns one word into tokens by merging neighbours, the best pair first, in O(n log n).
#pragma once

#include "tokenizer/vocabulary.h"

// Zero, apart from the first two fields, is empty.
typedef struct merger {
    const vocabulary *words;
    bool no_markers;
    int32_t *ids; // the tokens so far
    size_t count, capacity;
    struct symbol *symbols;
    uint64_t *queue;
    size_t symbol_capacity, queue_count, queue_capacity;
} merger;

// Both append to `ids`, and fail only when memory runs out. `word` is valid UTF-8 of under 2 GiB.
bool merger_add_token(merger *state, int32_t token);
bool merger_add_word(merger *state, span word);
void merger_free(merger *state);
