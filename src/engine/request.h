// A request as its reply keeps it: checked, copied, and with its conversation turned into a prompt.
#pragma once

#include "base/arena.h"
#include "engine/reply_rules.h"
#include "pictures/prompt.h"

// What gunnel's own callers add to a gnl_reply_desc. A codec has JSON already, which may say more than a gnl_message.
typedef struct request_extras {
    json_t *conversation; // in place of the messages and tools, as chat_tokens reads them; may be NULL, and is changed
    json_t *schema;       // in place of its text; may be NULL
    const char *schema_name; // static, for errors; NULL is "schema"
    bool lenient_schema;     // it need be enforced only as far as it can be
    bool only_counts;        // its prompt's tokens: that may exceed the context, and the reply must not be submitted
    uint64_t random;         // makes the ids of calls, and the seed of a request that has no sampling
    double arrived;          // by platform_seconds
    const atomic_bool *cancelled; // as in a token_budget
} request_extras;

// Zero is empty.
typedef struct reply_request {
    gnl_reply_desc asked; // with its defaults filled in, and prompts in place of any conversation
    gnl_sampling sampling;
    gnl_tokens prompts[GNL_MAX_CHOICES];
    prompt_views views; // of the conversation's pictures
    reply_rules rules;
    uint64_t random;
    bool has_tokenizer; // its model had one, so its replies have text
    arena memory;
} reply_request;

// Fails unless the engine writes, and if it `needs_text`, has a tokenizer.
bool request_check_engine(const gnl_engine *engine, bool needs_text, api_error *error);
// Changes nothing in the engine. Free the request even if this fails, and never move it.
bool request_read(reply_request *request, const gnl_engine *engine, const gnl_reply_desc *desc,
                  const request_extras *extras, api_error *error);
void request_free(reply_request *request);
