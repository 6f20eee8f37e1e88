// A conversation as OpenAI's clients send it, made fit for the model's chat template.
#pragma once

#include "chat/openai/api_error.h"
#include "gunnel/text.h"

// Changes the messages in `body`, and tokenizes their prompt. A `chat_template` of NULL is the model's own.
bool conversation_tokens(json_t *body, const gnl_tokenizer *tokenizer, const char *chat_template, gnl_tokens *tokens,
                         api_error *error);
