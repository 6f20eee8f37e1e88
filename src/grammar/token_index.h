// The inside of a token index.
#pragma once

#include "base/arena.h"
#include "grammar/matcher.h"

// A plain token is up to this many whole characters, none of which needs an escape in JSON or ends a line. Most tokens
// are plain, and inside a string they are allowed by their length alone.
enum { MAX_PLAIN_LENGTH = 24 };
// Longer tokens are never allowed.
enum { MAX_TRIE_DEPTH = 255 };

typedef struct trie_node {
    uint32_t token : 24; // the index's `size` if no token ends here
    uint32_t byte : 8;
    uint32_t after : 24; // the first node past this one's descendants
    uint32_t depth : 8;  // how many bytes come before this one
} trie_node;

// Nodes in depth-first order.
typedef struct trie {
    trie_node *nodes;
    uint32_t count;
} trie;

struct token_index {
    const gnl_tokenizer *tokenizer;
    arena memory;
    uint32_t size;  // tokens that both the model and the tokenizer have
    uint32_t words; // in a mask, which has room for one token more than the model
    trie plain, others;
    uint32_t *plain_up_to; // [characters][words]
    uint32_t *ends;        // the mask of the tokens that end a reply
};

// What a token matches in a grammar; empty if it matches only as itself.
span token_index_bytes(const token_index *index, int32_t token);
// Whether any code point from `first` to `last` may be in a plain token.
bool has_plain_character(uint32_t first, uint32_t last);

static inline void mask_allow(uint32_t *mask, uint32_t token) {
    mask[token / 32] |= 1U << token % 32;
}
