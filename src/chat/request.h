// A conversation as the variables that transformers gives a chat template.
#pragma once

#include "gunnel/text.h"

#include <jansson.h>

enum { CHAT_MAX_REQUEST_BYTES = 32 << 20 };

typedef struct chat_request {
    json_t *variables;
    json_t *trusted;     // the strings among them that may spell control tokens: standard roles, the model's own tokens
    json_t *silent;      // the messages that have no content
    bool thinking_parts; // the template takes reasoning as a part of the content
    json_t *parted; // for each message whose content is a list of texts: [the message, that list, the texts joined]
} chat_request;

// The JSON of a request, within the limit of size.
bool chat_request_parse(json_t **body, const char *source, gnl_error *error);

// Whether a message's content is a list of parts that are all text.
bool chat_is_text_parts(const json_t *content);

// `parsed`, unless NULL, stands for the chat's request_json, and its messages are changed.
// Free the request even if this fails.
bool chat_request_read(chat_request *request, const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, json_t *parsed,
                       gnl_error *error);
void chat_request_free(chat_request *request);

// gnl_chat_tokens, with `parsed` as above.
bool chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, json_t *parsed, gnl_tokens *tokens,
                 gnl_error *error);
