// The tools that a request lets the model call.
#pragma once

#include "base/api_error.h"
#include "chat/tools/offer.h"
#include "gunnel/engine.h"

#include <jansson.h>

enum { TOOLS_MAX = 512, TOOLS_MAX_NAME_BYTES = 256 };

// Borrowed from its set's list.
typedef struct tool {
    const char *name;
    const json_t *schema; // of its arguments
    size_t index;         // in the request's "tools"
    bool strict;
} tool;

typedef struct tool_set {
    tool_offer offer; // it has no form when the request has no tools
    json_t *list;     // as chat templates take tools
    tool *items;      // those that "tool_choice" leaves
    size_t count;
    bool required, parallel;
} tool_set;

// The tools of `asked` as chat templates take them. NULL after a failure.
json_t *tools_list(const gnl_reply_desc *asked, api_error *error);
// Reads the "tools" of `conversation`, of which `asked` chooses. Gives each the members that templates expect, and
// offers them to the model, or removes them all if none can be called. Free the set even if this fails.
bool tools_read(tool_set *tools, json_t *conversation, const gnl_reply_desc *asked, const template_probe *probe,
                api_error *error);
void tools_free(tool_set *tools);
// NULL when there is none.
const tool *tools_find(const tool_set *tools, const char *name);
// The schema of one argument. NULL allows any value.
const json_t *tool_argument_schema(const tool *callee, span name);
