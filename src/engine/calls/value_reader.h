// Turns one value into JSON, byte by byte, as a model writes it under its grammar: in JSON, as Python's literal, or
// with strings between markers.
#pragma once

#include "grammar/grammar.h"

// Stands for the marker around strings. No UTF-8 text has this byte.
#define QUOTE_BYTE '\xff'

// Zero but for `notation`. After a whole value it is ready for the next.
typedef struct value_reader {
    value_notation notation;
    text brackets; // those that are open
    text key;      // one without quotes, so far
    char quote;    // of the string that is open, or 0
    bool escaped, in_key, in_word;
    uint8_t skipped; // letters to come that are written already
} value_reader;

typedef enum value_progress {
    VALUE_GOES_ON,
    VALUE_ENDS,      // with this byte
    VALUE_HAS_ENDED, // before it
} value_progress;

value_progress value_read(value_reader *reader, char byte, text *out);
void value_reader_free(value_reader *reader);

// As the inside of a JSON string, and with its quotes.
void json_add_escaped(text *out, span bytes);
void json_add_quoted(text *out, span bytes);
