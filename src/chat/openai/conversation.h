// The prompt of a chat request.
#pragma once

#include "chat/openai/openai.h"

// Changes the messages in `body`. `prefill` gets the start of the answer, if the last message is continued.
bool conversation_tokens(json_t *body, const gnl_tokenizer *tokenizer, const completion_desc *desc, gnl_tokens *tokens,
                         text *prefill, api_error *error);
