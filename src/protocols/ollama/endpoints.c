#include "protocols/ollama/ollama.h"
#include "protocols/registry.h"

static json_t *error_body(const api_error *error, unsigned http_status) {
    (void)http_status;
    return json_pack("{ss}", "error", error->cause.message);
}

static const endpoint endpoints[] = {
    {"/api/chat", &ollama_protocol, &ollama_chat, .needs = NEEDS_TEXT},
    {"/api/generate", &ollama_protocol, &ollama_generate, .needs = NEEDS_TEXT},
    {"/api/embed", &ollama_protocol, &ollama_embed, .needs = NEEDS_EMBEDDINGS},
    {"/api/embeddings", &ollama_protocol, &ollama_embeddings, .needs = NEEDS_EMBEDDINGS},
    {0},
};

const protocol ollama_protocol = {
    .prefix = "/api/", .endpoints = endpoints, .framing = FRAMING_LINES, .error_body = error_body};
