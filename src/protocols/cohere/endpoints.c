#include "protocols/cohere/rerank.h"
#include "protocols/openai/errors.h"
#include "protocols/registry.h"

// Cohere's clients read "message", and those of Jina's and vLLM's form of the route read OpenAI's error.
static json_t *error_body(const api_error *error, unsigned http_status) {
    json_t *body = api_error_json(error, http_status);
    if (json_object_set(body, "message", json_object_get(json_object_get(body, "error"), "message")) == 0)
        return body;
    json_decref(body);
    return NULL;
}

static const endpoint endpoints[] = {
    {"/v1/rerank", &cohere_protocol, &cohere_rerank, .needs = NEEDS_RERANKING},
    {"/v2/rerank", &cohere_protocol, &cohere_rerank, .needs = NEEDS_RERANKING},
    {0},
};

const protocol cohere_protocol = {.endpoints = endpoints, .error_body = error_body};
