// The pairs that a cross-encoder scores: one query with each of some documents. Any thread may make them.
#pragma once

#include "models/model.h"

typedef struct rerank_desc {
    span query;
    token_budget budget;      // its context is the embedder's
    bool truncate;            // cut a pair that is too long, in place of refusing it
    uint32_t document_tokens; // if set, each document is first cut to so many
} rerank_desc;

// Zero is empty.
typedef struct rerank_pairs {
    const gnl_model *model;
    rerank_desc desc;
    gnl_tokens query;
    gnl_tokens *items; // for the embedder
    size_t count, capacity;
} rerank_pairs;

// Free the pairs even if this fails.
bool rerank_begin(rerank_pairs *pairs, const gnl_model *model, const rerank_desc *desc, gnl_error *error);
bool rerank_add(rerank_pairs *pairs, span document, gnl_error *error);
void rerank_free(rerank_pairs *pairs);
