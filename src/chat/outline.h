// A small stand-in for a history, to try a template with: the same roles and calls in the same order, with a numbered
// mark in place of each text, and without the turns that only repeat a pattern.
#pragma once

#include "base/text.h"

#include <jansson.h>

typedef struct outline {
    json_t *messages;
    size_t marks;
    bool has_parts;
    bool failed; // memory ran out
} outline;

// The messages are normalized. `source` is the template's. Release `messages` even if this fails.
outline outline_of(const json_t *messages, const char *source);
// Whether every mark is in the prompt. False too when memory ran out.
bool outline_is_kept(const outline *made, span prompt);
