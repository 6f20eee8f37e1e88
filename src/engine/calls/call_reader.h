// Turns tool calls, as a model writes them under call_grammar.h, into names and JSON arguments, byte by byte.
#pragma once

#include "engine/calls/tools.h"
#include "engine/calls/value_reader.h"
#include "grammar/matcher.h"

typedef struct tool_call {
    text name;
    text arguments; // it only grows, and may end within a character
} tool_call;

// Each is named after the part of the call_form that is being read.
typedef enum call_place {
    IN_OPENING, // or in a separator or the closing
    IN_NAME,
    IN_MIDDLE,
    IN_OBJECT,
    IN_CALL_END,
    // Where each argument is written apart:
    IN_NEXT_KEY, // or in what ends the call instead
    IN_KEY,
    IN_BEFORE_VALUE,
    IN_STRING,
    IN_UNTYPED, // a bare value that the schema must tell from a string
    IN_LITERAL,
    IN_AFTER_LITERAL,
} call_place;

// Set the first three members, and leave the rest zero.
typedef struct call_reader {
    const tool_set *tools;
    const gnl_tokenizer *tokenizer;
    const token_index *index;

    tool_call *items; // a call is added once its name is whole
    size_t count, capacity;
    bool certain; // what was read is no text

    call_place place;
    text pending;       // bytes whose meaning is still open
    text early;         // arguments that come before their name
    const tool *callee; // of the call at hand
    bool added;         // it is among the items
    size_t key_count;
    text key, ending; // of the argument at hand
    value_reader value;
} call_reader;

bool call_reader_add_bytes(call_reader *reader, span bytes, gnl_error *error);
bool call_reader_add_token(call_reader *reader, int32_t token, gnl_error *error);
// Forgets what turned out not to be the start of a call.
void call_reader_rewind(call_reader *reader);
void call_reader_free(call_reader *reader);
