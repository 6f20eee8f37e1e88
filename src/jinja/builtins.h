// Filters, tests, methods and global functions. Each is a row in a table.
#pragma once

#include "jinja/print.h"

enum { MAX_PARAMETERS = 4 };

typedef struct call {
    value self;
    value arguments[MAX_PARAMETERS]; // in the order of the parameters; MISSING when left out
    value rest, keywords;            // all arguments as given, for a builtin that takes any
    int variant;
} call;

typedef struct builtin {
    const char *names;      // each followed by a space
    const char *parameters; // likewise; NULL takes any arguments
    value (*run)(jinja *j, const call *c);
    uint8_t required; // how many parameters
    uint8_t variant;  // tells rows that share `run` apart
} builtin;

// All give NULL when there is none. A table ends with an empty row.
const builtin *builtin_named(const builtin *table, span name);
const builtin *filter_named(span name);
const builtin *sequence_filter_named(span name);
const builtin *test_named(span name);
const builtin *function_named(span name);

value builtin_call(jinja *j, const builtin *called, value self, value arguments, value keywords);

// The bound method, or MISSING when Python has none of that name.
value method_of(jinja *j, value self, value name);
bool is_dict_method(span name);
value method_call(jinja *j, value method, value arguments, value keywords);

value value_to_list(jinja *j, value v);
// A stable sort of `items` by as many `keys`.
value list_sorted(jinja *j, value items, value keys, bool descending);
// A string as it is, or that many spaces.
value string_indentation(jinja *j, value width);
void namespace_put(jinja *j, value owner, value name, value content);
