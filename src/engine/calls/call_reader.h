// Turns tool calls, as a model writes them under call_grammar.h, into names and JSON arguments, byte by byte.
#pragma once

#include "engine/calls/tools.h"
#include "grammar/matcher.h"

typedef struct tool_call {
    text name;
    text arguments; // it only grows, and may end within a character
} tool_call;

typedef enum call_place {
    BEFORE_NAME,
    IN_NAME,
    BEFORE_ARGUMENTS,
    IN_ARGUMENTS, // and in none of the following
    IN_KEY,
    IN_STRING,
    IN_ESCAPE,
    IN_VALUE, // an XML parameter's, which may not be a string
} call_place;

// Set the first three members, and leave the rest zero.
typedef struct call_reader {
    const tool_set *tools;
    const gnl_tokenizer *tokenizer;
    const token_index *index;

    tool_call *items; // a call is added once its name is whole
    size_t count, capacity;
    call_place place;
    text pending;         // bytes whose meaning is still open
    text brackets;        // those that are open
    const json_t *schema; // of the XML parameter
} call_reader;

bool call_reader_add_bytes(call_reader *reader, span bytes, gnl_error *error);
bool call_reader_add_token(call_reader *reader, int32_t token, gnl_error *error);
// Forgets what turned out not to be the start of a call.
void call_reader_rewind(call_reader *reader);
void call_reader_free(call_reader *reader);
