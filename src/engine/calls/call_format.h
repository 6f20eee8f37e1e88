// The ways in which models write tool calls.
#pragma once

#include "base/text.h"
#include "gunnel/text.h"

typedef enum call_style {
    CALLS_HERMES,       // <tool_call>{"name": "f", "arguments": {...}}</tool_call>
    CALLS_XML,          // <tool_call><function=f><parameter=a>...</parameter></function></tool_call>
    CALLS_LLAMA,        // {"name": "f", "parameters": {...}}, as the whole answer
    CALLS_MISTRAL_LIST, // [TOOL_CALLS][{"name": "f", "arguments": {...}}]
    CALLS_MISTRAL,      // [TOOL_CALLS]f[ARGS]{...}, perhaps with [CALL_ID]... after the name
    CALLS_GEMMA,        // <|tool_call>call:f{a:<|"|>...<|"|>}<tool_call|>
    CALLS_HARMONY,      // a message with to=functions.f in its header
} call_style;

#define GEMMA_QUOTE "<|\"|>"
#define XML_PARAMETER "<parameter="
#define XML_PARAMETER_END "\n</parameter>"
#define XML_FUNCTION_END "</function>"

typedef struct call_format {
    call_style style;
    const char *signs[3];    // all of these are in the source of its templates
    const char *marker;      // begins the calls; may be NULL
    const char *before_name; // without white space
    bool single;             // its templates take one call in a turn
    bool short_ids;          // its ids are nine letters and digits
} call_format;

// That of a chat template, or NULL. A `chat_template` of NULL is the model's own.
const call_format *call_format_of(const gnl_tokenizer *tokenizer, const char *chat_template);
// The control token or marker with this spelling, or -1.
int32_t marker_token(const gnl_tokenizer *tokenizer, const char *spelling);

// Whether a tool's name may hold this byte. All the others can end a name in some format.
static inline bool is_name_byte(char byte) {
    return (uint8_t)byte > ' ' && !strchr("\"\\<>[]{}", byte);
}
