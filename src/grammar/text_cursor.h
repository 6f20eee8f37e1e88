// Follows a text's automaton byte by byte, through UTF-8 and JSON's escapes.
#pragma once

#include "grammar/automaton.h"

typedef enum cursor_mode {
    CURSOR_BETWEEN, // characters
    CURSOR_UTF8,
    CURSOR_HEX,
    CURSOR_ESCAPE,
    CURSOR_PAIR, // after the first escape of a surrogate pair
    CURSOR_CLOSED,
} cursor_mode;

typedef struct text_cursor {
    uint32_t state;
    uint32_t length;      // in characters, as far as it matters
    uint32_t code : 24;   // the least that the unfinished character can be
    uint32_t pending : 4; // its bytes still to come
    uint32_t mode : 4;
} text_cursor;

// False if no text goes on with this byte.
bool cursor_advance(const automaton *a, text_quoting quoting, text_cursor *cursor, uint8_t byte);
// Whether a character may follow.
bool cursor_can_grow(const automaton *a, const text_cursor *cursor);
// Any plain characters may follow, up to so many, which is at most one more than MAX_PLAIN_LENGTH. `exact` tells that
// no more of them are part of the text.
uint32_t cursor_plain_length(const automaton *a, const text_cursor *cursor, bool *exact);
