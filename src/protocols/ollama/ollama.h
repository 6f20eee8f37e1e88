// Ollama's routes: request.c reads those that write, reply.c writes their replies, and embed.c has the others.
#pragma once

#include "protocols/translation/request.h"

// The release of Ollama whose API these follow. Clients ask for it to learn what they may send.
#define OLLAMA_API_VERSION "0.13.5"

extern const codec ollama_chat, ollama_generate, ollama_embed, ollama_embeddings;

// A request with nothing to answer only loads the model, and leaves no messages and no prompt.
bool ollama_translate_chat(translation *t);
bool ollama_translate_generate(translation *t);

// Seconds since 1970, as a string in the form of RFC 3339. NULL when memory ran out.
json_t *ollama_time(int64_t seconds);
// Never 0, since clients divide by it.
json_int_t ollama_nanoseconds(double seconds);
