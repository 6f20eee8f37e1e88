// Cohere's rerank request and reply, which Jina, vLLM and llama.cpp speak too.
#pragma once

#include "protocols/protocol.h"
#include "session/rerank.h"

enum { RERANK_MAX_DOCUMENTS = 10000 };

typedef struct rerank_request {
    rerank_pairs pairs;
    json_t *texts; // of the documents, if the reply is to repeat them
    uint32_t top_n;
    uint64_t id;
    text model_name;
} rerank_request;

extern const codec cohere_rerank;

// Any thread may call it. `context` is the embedder's. Free the request even if this fails.
bool rerank_request_read(rerank_request *request, const gnl_model *model, uint32_t context, const protocol_desc *desc,
                         text *ignored, api_error *error);
void rerank_request_free(rerank_request *request);
// NULL when memory ran out.
json_t *rerank_reply(const rerank_request *request, const float *scores);
