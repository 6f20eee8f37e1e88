// Drafts the next tokens of a text from what followed its last few tokens the time before.
#pragma once

#include <stdint.h>

enum { LOOKUP_SHORTEST_MATCH = 3 }; // a shorter one is wrong too often

// Writes up to `most` draft tokens after the `length` tokens, if their last `shortest` stood earlier. Returns how many.
uint32_t lookup_draft(int32_t *tokens, uint32_t length, uint32_t shortest, uint32_t most);
