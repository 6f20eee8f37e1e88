// The Unigram model: a word becomes the tokens whose scores add up to the most.
#pragma once

#include "tokenizer/merge.h"

// Gives the vocabulary its `scores`, all zero. Call it after vocabulary_begin.
bool unigram_begin(vocabulary *words, gnl_error *error);
// Call it once the tokens and their scores are set.
bool unigram_finish(vocabulary *words, gnl_error *error);
// In place of merger_add_word, for a vocabulary with scores.
bool unigram_add_word(merger *state, span word);
