// Pre-tokenizers' regular expressions, which are written for Oniguruma, run by PCRE2.
#pragma once

#include "base/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// NULL on failure. Release it with pcre2_code_free.
pcre2_code *pattern_compile(span source, bool literal, gnl_error *error);

// Working memory for one search at a time. Zero is empty.
typedef struct pattern_search {
    pcre2_match_data *data;
    pcre2_match_context *limits;
    size_t start, end; // of the match
    bool found;
} pattern_search;

// Looks for the first match at or after `from` in valid UTF-8.
bool pattern_find(const pcre2_code *pattern, span subject, size_t from, pattern_search *search, gnl_error *error);
void pattern_search_free(pattern_search *search);
