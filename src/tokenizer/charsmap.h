// SentencePiece's precompiled normalizer: a double-array trie from short strings to their replacements.
#pragma once

#include "base/text.h"

// It borrows its bytes.
typedef struct charsmap {
    span trie, replacements;
    // Hugging Face replaces a short grapheme whole, by its shortest start that has a rule, and else goes by characters.
    // SentencePiece takes the longest match.
    bool by_graphemes;
} charsmap;

// `bytes` is the trie's size, the trie, and then the replacements, each ended by a NUL.
bool charsmap_open(charsmap *map, span bytes, gnl_error *error);
// Appends `piece`, which is valid UTF-8, as the map rewrites it. Stops once `out` is longer than `most`.
void charsmap_append(const charsmap *map, span piece, uint64_t most, text *out);
