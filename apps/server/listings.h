// The server's models, as OpenAI's, Anthropic's and Ollama's clients ask for them.
#pragma once

#include "server/exchange.h"

enum MHD_Result listings_answer_models(exchange *request, const char *path);
enum MHD_Result listings_answer_tags(exchange *request, const char *path);
enum MHD_Result listings_answer_ps(exchange *request, const char *path);
enum MHD_Result listings_answer_show(exchange *request, const char *path);
// Forwards a request to its worker, unless it only asks to unload a model that is not loaded.
enum MHD_Result listings_answer_or_forward(exchange *request);
