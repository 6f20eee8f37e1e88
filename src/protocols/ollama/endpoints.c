#include "protocols/ollama/ollama.h"
#include "protocols/registry.h"

static json_t *error_body(const api_error *error, unsigned http_status) {
    (void)http_status;
    return json_pack("{ss}", "error", error->cause.message);
}

static const endpoint endpoints[] = {
    {0},
};

const protocol ollama_protocol = {
    .prefix = "/api/", .endpoints = endpoints, .framing = FRAMING_LINES, .error_body = error_body};
