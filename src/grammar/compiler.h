// The parts of the schema compiler: schema.c drives it, and the others each make the rules for some types.
#pragma once

#include "grammar/conjunction.h"

typedef struct compiler {
    schema_reader reader;
    grammar *g;
    const schema_desc *desc;
    interner queue; // from a conjunction to its rule
    grammar_rule nothing, space, comma, colon;
    grammar_rule quote; // opens a string
    // The branches of each "oneOf" that had to be set apart from another.
    grammar_rule *narrowed;
    size_t narrowed_count, narrowed_capacity;
} compiler;

static inline grammar_rule word(compiler *c, const char *bytes) {
    return grammar_literal(c->g, span_of(bytes));
}

// The rule matches nothing until the queue reaches it.
grammar_rule value_rule(compiler *c, const conjunction *all);
// With what surrounds a bare value that is no string.
grammar_rule enclose_other(compiler *c, const conjunction *all, grammar_rule value);

// ---- scalars.c ----

// The caller frees its patterns, or gives it to one of the next three, which do.
text_desc describe_string(compiler *c, const conjunction *all);
// With its quotes. If `unique`, it is a key to the members around it.
grammar_rule quoted_rule(compiler *c, text_desc *desc, bool unique);
// With no quotes around it.
grammar_rule finish_text(compiler *c, text_desc *desc, bool unique);
grammar_rule string_rule(compiler *c, const conjunction *all);
grammar_rule number_rule(compiler *c, const conjunction *all, bool unique);
// The booleans and null, of those in `types`.
grammar_rule constants_rule(compiler *c, const conjunction *all, unsigned types);
// One of `count` values of the list, from `first` on.
grammar_rule values_rule(compiler *c, const conjunction *all, const json_t *values, size_t first, size_t count);
// A declared key, if `names` allows it. In JSON it lacks its opening quote.
grammar_rule key_rule(compiler *c, const conjunction *names, const char *name);
// Whether some value of these types is ruled out by name.
bool excepts_type(const conjunction *all, unsigned types);

// ---- containers.c ----

grammar_rule array_rule(compiler *c, const conjunction *all);
grammar_rule object_rule(compiler *c, const conjunction *all);
// Whether an object may have keys that are neither declared nor matched by a pattern.
bool is_open(const compiler *c, const conjunction *all);
// A new object whose keys are those that the schemas name, in their order.
json_t *declared_keys(compiler *c, const conjunction *all);

// ---- exclusion.c ----

// The values of `all` that do not satisfy `excluded`, its next open exclusion.
grammar_rule exclusion_rule(compiler *c, const conjunction *all, const json_t *excluded);
