// The languages of Whisper.
#pragma once

#include "base/text.h"

typedef struct language {
    const char *code, *name; // "de" and "german"
} language;

// By its code, its English name, or a locale such as "pt-BR", in any letter case. NULL when there is none.
const language *language_find(span asked);
