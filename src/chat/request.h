// A conversation as the variables that transformers gives a chat template.
#pragma once

#include "chat/request_json.h"
#include "gunnel/text.h"
#include "jinja/jinja.h"
#include "tokenizer/budget.h"

typedef struct chat_request {
    json_t *messages;   // normalized
    json_t *variables;  // the others
    json_t *trusted;    // the strings that may spell control tokens: standard roles, the model's own tokens
    const char *source; // of the template
    bool selective;     // the caller's own template has no loop, so it picks its messages on purpose
    bool continued;     // the reply goes on with the last message
} chat_request;

// {"messages": [...]}. Release it even if this fails.
bool chat_body_build(json_t **body, const gnl_message *messages, size_t count, gnl_error *error);
// `parsed`, unless NULL, stands for the chat's request_json, and its messages are changed.
// Free the request even if this fails.
bool chat_request_read(chat_request *request, const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, json_t *parsed,
                       gnl_error *error);
void chat_request_free(chat_request *request);

// What gunnel's own callers add to a gnl_chat_desc. Each member may be zero.
typedef struct chat_extras {
    json_t *parsed; // as above
    token_budget budget;
    text *prefill; // gets the start of the answer, if the prompt ends within one
    // A character that the request's own text lacks. The prompt loses it, and a marker between two is trusted.
    const char *fence;
    bool keeps_calls; // as in a history_desc
} chat_extras;

// The prompt as text, which a failure leaves empty.
bool chat_render(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                 flagged_text *prompt, gnl_error *error);
bool chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                 gnl_tokens *tokens, gnl_error *error);
