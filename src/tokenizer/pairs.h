// Two texts as the one sequence that a cross-encoder reads.
#pragma once

#include "tokenizer/tokenizer.h"

// The tokens that a pair has beside those of its texts.
size_t pair_frame_count(const gnl_tokenizer *tokenizer);
// Frames two texts that have no frames. To stay within `most` tokens, it takes from the end of the longer one first.
bool pair_join(const gnl_tokenizer *tokenizer, gnl_tokens first, gnl_tokens second, size_t most, gnl_tokens *pair,
               gnl_error *error);
// Where the tokens of the second type begin. Their count, if there are none.
size_t pair_second_type_start(const gnl_tokenizer *tokenizer, const gnl_tokens *pair);
