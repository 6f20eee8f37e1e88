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
    struct lattice_node *lattice; // Unigram's
    size_t lattice_capacity;
} merger;

// Both append to `ids`, and fail only when memory runs out. `word` is valid UTF-8 of under 2 GiB.
bool merger_add_token(merger *state, int32_t token);
// Leaves out the end of a long word once the budget is spent.
bool merger_add_word(merger *state, span word);
// Adds `token`, or where that is -1 the bytes of the character `spelling`, or the unknown token.
bool merger_add_piece(merger *state, int32_t token, span spelling, bool *after_unknown);
// The token that plain text with this spelling may become, or -1.
int32_t merger_find(const merger *state, span spelling);
bool merger_is_spent(const merger *state);
void merger_free(merger *state);
