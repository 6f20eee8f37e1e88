// OpenAI's routes.
#pragma once

#include "protocols/protocol.h"

extern const codec openai_chat, openai_completions, openai_embeddings, openai_tokenize;
