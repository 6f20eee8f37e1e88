// Turns one word into tokens by merging neighbours, the best pair first, in time that grows with its length.
#pragma once

#include "tokenizer/budget.h"
#include "tokenizer/vocabulary.h"

// Zero, apart from the first three fields, is empty.
typedef struct merger {
    const vocabulary *words;
    bool no_markers;
    token_budget budget;
    int32_t *ids; // the tokens so far
    size_t count, capacity;
    struct symbol *symbols;
    uint64_t *queue;
    size_t symbol_capacity, queue_count, queue_capacity;
} merger;

// Both append to `ids`, and fail only when memory runs out. `word` is valid UTF-8 of under 2 GiB.
bool merger_add_token(merger *state, int32_t token);
// Leaves out the end of a long word once the budget is spent.
bool merger_add_word(merger *state, span word);
bool merger_is_spent(const merger *state);
void merger_free(merger *state);
