// Cuts a template into tokens, with comments dropped and white space control applied.
#pragma once

#include "jinja/strings.h"

typedef enum lexeme_kind {
    LEXEME_END,
    LEXEME_TEXT,
    LEXEME_OPEN_OUTPUT, // {{
    LEXEME_OPEN_TAG,    // {%
    LEXEME_CLOSE,       // either's end
    LEXEME_NAME,
    LEXEME_SYMBOL,
    LEXEME_LITERAL,
} lexeme_kind;

typedef struct lexeme {
    lexeme_kind kind;
    uint32_t line;
    span spelling;
    value content; // of text, a name or a literal
} lexeme;

// An array to free(), which ends with LEXEME_END. NULL after a failure.
lexeme *jinja_lex(jinja *j, span source);
