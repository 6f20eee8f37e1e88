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
// Any UTF-8 text, even none, that does not contain `excluded` (which may be NULL). Put what ends the text after it.
grammar_rule grammar_text(grammar *g, const char *excluded);
// Nothing, a space, or one or two line breaks and an indent.
grammar_rule grammar_space(grammar *g);
grammar_rule grammar_sequence(grammar *g, const grammar_rule *parts, size_t count);
grammar_rule grammar_choice(grammar *g, const grammar_rule *options, size_t count);
grammar_rule grammar_repeat(grammar *g, grammar_rule part, uint32_t least, uint32_t most);

// Any text without `excluded` that is no key of `declared`, and no earlier one of the same grammar_members.
grammar_rule grammar_new_key(grammar *g, const char *excluded, json_t *declared);
// Each of up to 1,024 members at most once, in any order; the first `required` must come. After those, `extra` may
// come any number of times. It is 0, or a sequence that has a grammar_new_key before its last part.
grammar_rule grammar_members(grammar *g, const grammar_rule *members, size_t count, size_t required,
                             grammar_rule extra);

#define GRAMMAR_RULES(...) (grammar_rule[]){__VA_ARGS__}, sizeof((grammar_rule[]){__VA_ARGS__}) / sizeof(grammar_rule)
#define GRAMMAR_SEQUENCE(g, ...) grammar_sequence(g, GRAMMAR_RULES(__VA_ARGS__))
#define GRAMMAR_CHOICE(g, ...) grammar_choice(g, GRAMMAR_RULES(__VA_ARGS__))

typedef struct schema_desc {
    const json_t *schema; // NULL allows any value
    const json_t *root;   // what `schema` is part of, and "$ref" points into; NULL is `schema` itself
    const char *name;     // of the root, for messages: "tools[0].function.parameters"
    bool object_only;     // the value must also be an object
    bool arguments;       // it holds a function's, so empty "properties" at the top mean none, and not any
    bool lenient;         // skip the keywords that cannot be enforced or are malformed
    // If the whole value is a string, it has no quotes or escapes, and does not contain this: "\n</parameter>".
    const char *bare_until;
    // Gemma 4's notation: strings have no escapes and stand between two of this marker; keys have no quotes.
    const char *quote;
} schema_desc;

// A JSON value that is valid under the schema, with no white space around it. A keyword that cannot be enforced fails
// with GNL_ERROR_UNSUPPORTED, and a schema that is malformed or allows no value with GNL_ERROR_ARGUMENT.
grammar_rule grammar_schema(grammar *g, const schema_desc *desc);

// Makes `reply` the rule for the whole reply, or reports the first failure. The grammar is read-only from here on.
bool grammar_finish(grammar *g, grammar_rule reply, gnl_error *error);
