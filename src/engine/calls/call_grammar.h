// What a model may write once it begins to call tools.
#pragma once

#include "engine/calls/tools.h"
#include "grammar/grammar.h"

// All of a reply's calls, for any form but Harmony. There is at least one tool.
grammar_rule call_grammar(grammar *g, const tool_set *tools);
// The header of one Harmony message, and after that of a call, its arguments. `json` leaves no room for a preamble.
grammar_rule header_grammar(grammar *g, const tool_set *tools, bool json);
// Call it first. Refuses a tool that is too large for the form, or strict in a way that it cannot be held to.
bool call_grammar_check(const tool_set *tools, api_error *error);
