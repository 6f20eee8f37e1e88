// What a request lets its replies say: its schema, and its tools.
#pragma once

#include "engine/calls/tools.h"
#include "grammar/grammar.h"

typedef struct reply_rules {
    tool_set tools;
    bool json;               // the answer is one JSON value
    json_t *schema;          // of that value; NULL allows any object
    const char *schema_name; // static, for errors
    bool lenient;            // it need be enforced only as far as it can be
    text prefill;            // the start of the answer, which the prompt holds
    bool channels;           // the reply is a series of Harmony messages
    // Either may be NULL. With channels, `calls` is for the header of each message.
    grammar *value, *calls;
} reply_rules;

// Set the members up to `lenient` first. Compiles the rules too. Free them even if this fails.
bool reply_rules_settle(reply_rules *rules, const gnl_tokenizer *tokenizer, bool raw_text, api_error *error);
void reply_rules_free(reply_rules *rules);

// A new object whose keys name the keywords of its schemas that are not enforced. NULL when memory ran out.
json_t *reply_rules_skipped(const reply_rules *rules);

// Grammars belong to one tokenizer. These two move the rules to another.
void reply_rules_release(reply_rules *rules);
bool reply_rules_compile(reply_rules *rules, const gnl_tokenizer *tokenizer, api_error *error);

// Whether the reply's tokens need masks.
static inline bool reply_rules_constrain(const reply_rules *rules) {
    return rules->json || rules->tools.offer.form.kind;
}
