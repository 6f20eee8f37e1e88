// What a reply may say: rules over bytes and tokens, and JSON schemas. A matcher (matcher.h) holds a reply to them.
#pragma once

#include "base/text.h"
#include "gunnel/text.h"

#include <jansson.h>

typedef struct grammar grammar;
// A part of one grammar; it may be used any number of times. 0 matches nothing.
typedef uint32_t grammar_rule;

#define GRAMMAR_UNBOUNDED UINT32_MAX

// `tokenizer` must outlive it. A grammar shares nothing else, so any thread may build one.
grammar *grammar_create(const gnl_tokenizer *tokenizer, gnl_error *error);
void grammar_free(grammar *g);

// The functions that make rules copy their arguments. After a failure they return 0, and grammar_finish reports it.

// Bytes, in any ordinary tokens. Control tokens and markers, such as <tool_call>, never match as bytes.
grammar_rule grammar_literal(grammar *g, span bytes);
grammar_rule grammar_token(grammar *g, int32_t token);
// The control token or marker with this spelling. If the vocabulary has none, the spelling as a literal.
grammar_rule grammar_marker(grammar *g, const char *spelling);
// Any UTF-8 text in which this regular expression is found.
grammar_rule grammar_pattern(grammar *g, const char *pattern);
// Nothing, a space, or one or two line breaks and an indent.
grammar_rule grammar_space(grammar *g);
grammar_rule grammar_sequence(grammar *g, const grammar_rule *parts, size_t count);
grammar_rule grammar_choice(grammar *g, const grammar_rule *options, size_t count);
grammar_rule grammar_repeat(grammar *g, grammar_rule part, uint32_t least, uint32_t most);

// Any text that begins as a word does, lacks `excluded`, and is neither a key of `declared` nor an earlier one of the
// same grammar_members.
grammar_rule grammar_new_key(grammar *g, const char *excluded, json_t *declared);

typedef struct members_desc {
    const grammar_rule *members; // up to 1,024; the first `required` must come
    size_t count, required;
    grammar_rule extra; // may come any number of times after those. It is 0, or has a grammar_new_key
    grammar_rule before, between, after;
} members_desc;

// At least one member, and each at most once, in any order.
grammar_rule grammar_members(grammar *g, const members_desc *desc);

#define GRAMMAR_RULES(...) (grammar_rule[]){__VA_ARGS__}, sizeof((grammar_rule[]){__VA_ARGS__}) / sizeof(grammar_rule)
#define GRAMMAR_SEQUENCE(g, ...) grammar_sequence(g, GRAMMAR_RULES(__VA_ARGS__))
#define GRAMMAR_CHOICE(g, ...) grammar_choice(g, GRAMMAR_RULES(__VA_ARGS__))

// How values are spelled. Zero is JSON.
typedef struct value_notation {
    bool python;       // Python's literals are taken as well
    const char *quote; // if set, strings have no escapes and stand between two of this marker, and keys have no quotes
} value_notation;

// What surrounds a value that, if it is a string, has no quotes or escapes. Its scalars may also be Python's.
typedef struct bare_value {
    const char *until; // no string contains it: "\n</parameter>"
    grammar_rule before_string, after_string, before_other, after_other;
} bare_value;

typedef struct schema_desc {
    const json_t *schema; // NULL allows any value
    const json_t *root;   // what `schema` is part of, and "$ref" points into; NULL is `schema` itself
    const char *name;     // of the root, for messages: "tools[0].function.parameters"
    bool object_only;     // the value must also be an object
    bool arguments;       // it holds a function's, so empty "properties" at the top mean none, and not any
    bool lenient;         // skip the keywords that cannot be enforced or are malformed
    bool yields;          // where it contradicts itself, skip all of it and do not fail
    bool optional;        // the value may be left out, so allowing none is no contradiction, and gives 0
    value_notation notation;
    const bare_value *bare; // may be NULL
} schema_desc;

// A JSON value that is valid under the schema, with no white space around it. A keyword that cannot be enforced fails
// with GNL_ERROR_UNSUPPORTED, and a schema that is malformed or allows no value with GNL_ERROR_ARGUMENT.
grammar_rule grammar_schema(grammar *g, const schema_desc *desc);
// Notes that a keyword of some schema is not enforced. An empty one stands for the whole schema.
void grammar_skip(grammar *g, const char *keyword);
// An object whose keys are those keywords. It is borrowed.
json_t *grammar_skipped(const grammar *g);

// Makes `reply` the rule for the whole reply, or reports the first failure. The grammar is read-only from here on.
bool grammar_finish(grammar *g, grammar_rule reply, gnl_error *error);
