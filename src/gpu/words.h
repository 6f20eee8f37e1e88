// Reading the short ASCII strings that name devices and limits. Letter case never matters, nor does the locale.
#pragma once

#include "base/text.h"

span words_trim(span words);
bool words_equal(span a, span b);
bool words_contain(span whole, span part);
// Each removes what it names from the start of `words`, and changes nothing when that is not there.
bool words_take(span *words, const char *prefix);
bool words_take_number(span *words, uint64_t *number);
