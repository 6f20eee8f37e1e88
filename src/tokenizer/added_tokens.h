// Finds added and control tokens by their spellings, in time that does not grow with their number.
#pragma once

#include "tokenizer/vocabulary.h"

enum { MAX_ADDED_TOKEN_BYTES = 512 };

// A trie is a pair_map from a node and a byte to the next node, and to the token that ends there.
bool added_tokens_insert(pair_map *trie, span spelling, int32_t token, gnl_error *error);

typedef struct added_search {
    const vocabulary *words;
    const pair_map *trie;
    bool normalized;          // the text has been through the normalizers
    bool control;             // control tokens are wanted
    bool prompt;              // control tokens and markers are looked for in raw text only, where `untrusted` applies
    const uint8_t *untrusted; // one flag per byte, or NULL
} added_search;

typedef struct added_match {
    size_t start, end; // with the white space that the token takes in
    int32_t token;
} added_match;

// The leftmost and then longest match at or after `from`. With none, the token is -1, at the end of the text.
added_match added_tokens_find(const added_search *search, span piece, size_t from);
