// UTF-8 characters, and the two alphabets that vocabularies are spelled in.
#pragma once

#include "base/text.h"

// SentencePiece's stand-in for a space, U+2581.
#define SPACE_MARK "\xe2\x96\x81"

// The size of the character at `at` and its code point; 0 if there is no valid one.
size_t character_at(span bytes, size_t at, int32_t *code);
// The same for the character that ends at `at`.
size_t character_before(span bytes, size_t at, int32_t *code);

bool character_is_space(int32_t code);
bool character_is_word(int32_t code);
// Punctuation or a symbol, other than the space mark.
bool character_is_sign(int32_t code);

// GPT-2's alphabet gives each byte a printable character.
void byte_alphabet_encode(span bytes, text *out);
// False if `spelling` has a character from outside the alphabet.
bool byte_alphabet_decode(span spelling, text *out);

void append_replacing(span bytes, span from, span to, text *out);
