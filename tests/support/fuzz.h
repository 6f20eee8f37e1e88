// Seeded mutation of a parser's input.
#pragma once

#include "base/text.h"

// GUNNEL_FUZZ_ROUNDS, or `usual` when it is not set.
size_t fuzz_rounds(size_t usual);

// A copy of `original` with a few random edits: flipped bits, extreme numbers, cuts, repeats, and any of `words`,
// a list that ends with NULL (or is NULL). The allocation fits exactly, so that ASan sees a read past its end, and so
// has no NUL terminator. Release it with text_free.
text fuzz_mutate(uint64_t *state, span original, const char *const *words);
