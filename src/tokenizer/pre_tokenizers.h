// The pre-tokenizers that a GGUF file names, where tokenizer.json would spell them out.
#pragma once

#include "base/text.h"

#define GPT2_PATTERN "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

typedef struct pre_tokenizer {
    const char *names;       // parted by spaces
    const char *patterns[6]; // each splits the pieces of the one before
    bool whole_words;        // tokenizer.json's ignore_merges
    bool adds_bos;           // unless the file says otherwise
} pre_tokenizer;

// NULL when unknown.
const pre_tokenizer *pre_tokenizer_named(span name);
