// The tools that a request lets the model call.
#pragma once

#include "chat/openai/api_error.h"
#include "chat/openai/call_format.h"

enum { TOOLS_MAX = 512, TOOLS_MAX_NAME_BYTES = 256 };

// Borrowed from the request.
typedef struct tool {
    const char *name;
    const json_t *schema; // of its arguments
    size_t index;         // in the request's "tools"
    bool strict;
} tool;

typedef struct tool_set {
    const call_format *format; // NULL when the request has no tools
    tool *items;               // those that "tool_choice" leaves
    size_t count;
    bool required, parallel;
} tool_set;

// Gives each tool in `body` the members that templates expect, and removes them all if none can be called.
// `format` is the template's, and may be NULL. Free `items` even if this fails.
bool tools_read(tool_set *tools, json_t *body, const call_format *format, api_error *error);
// NULL when there is none.
const tool *tools_find(const tool_set *tools, const char *name);
// The schema of one argument. NULL allows any value.
const json_t *tool_argument_schema(const tool *callee, span name);
