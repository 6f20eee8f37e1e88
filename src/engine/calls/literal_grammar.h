// The rules for a form's literals. `filling` is the name or the key that one repeats.
#pragma once

#include "chat/tools/literal.h"
#include "grammar/grammar.h"

// For what touches a bare value, where white space has meaning.
grammar_rule exact_literal(grammar *g, const char *literal, span filling);
// With the freedom of white space that models take, around tags and within JSON.
grammar_rule loose_literal(grammar *g, const char *literal, span filling);
