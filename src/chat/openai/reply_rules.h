// What a request lets its replies say: its response format, and its tools.
#pragma once

#include "chat/openai/openai.h"
#include "chat/openai/tools.h"
#include "grammar/grammar.h"

typedef struct reply_rules {
    tool_set tools;
    bool json;            // the answer is one JSON value
    const json_t *schema; // of that value, borrowed from the request; NULL allows any object
    text prefill;         // the start of the answer, which the prompt holds
    bool channels;        // the reply is a series of Harmony messages
    // Either may be NULL. With channels, `calls` is for the header of each message.
    grammar *value, *calls;
} reply_rules;

// Compiles them too. It changes `body` as tools_read does. Free the rules even if this fails.
bool reply_rules_read(reply_rules *rules, json_t *body, const completion_desc *desc, const gnl_tokenizer *tokenizer,
                      api_error *error);
void reply_rules_free(reply_rules *rules);

// Grammars belong to one tokenizer. These two move the rules to another.
void reply_rules_release(reply_rules *rules);
bool reply_rules_compile(reply_rules *rules, const gnl_tokenizer *tokenizer, api_error *error);

// Whether the reply's tokens need masks.
static inline bool reply_rules_steer(const reply_rules *rules) {
    return rules->json || rules->tools.format;
}
