// Drafts the next tokens of a text from what followed its last few tokens the time before.
#pragma once

#include <stdint.h>

// Writes up to `most` draft tokens after the `length` tokens, and returns their number.
uint32_t lookup_draft(int32_t *tokens, uint32_t length, uint32_t most);
