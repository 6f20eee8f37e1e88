// What a user likely meant by a word that gunnel does not know.
#pragma once

#include "base/text.h"

// Start with only `typed`, and offer each right word. `nearest` stays NULL unless one is close.
typedef struct nearest_search {
    span typed;
    const char *nearest;
    size_t distance;
} nearest_search;

void nearest_offer(nearest_search *search, const char *word);

// gunnel's word for another program's command or option. NULL when it has none.
const char *hint_translate(span word);
