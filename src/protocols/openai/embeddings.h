// OpenAI's embeddings request and reply.
#pragma once

#include "base/api_error.h"
#include "base/text.h"
#include "gunnel.h"
#include "tokenizer/budget.h"

#include <jansson.h>

enum { EMBEDDINGS_MAX_INPUTS = 2048 };

typedef struct embeddings_desc {
    const char *request_json;
    token_budget budget; // its context is the embedder's
    bool truncate;       // unless the request says otherwise
    bool takes_ids;      // clients may send ids, which nothing shows to be of this model's vocabulary
} embeddings_desc;

typedef struct embeddings_request {
    gnl_tokens *texts; // for gnl_embed or embedder_prepare
    size_t count, tokens;
    uint32_t dimensions;
    bool base64, truncate;
    text ignored; // as ignored.h lists them
} embeddings_request;

// Any thread may call it. Free the request even if this fails.
bool embeddings_request_read(embeddings_request *request, const gnl_model *model, const embeddings_desc *desc,
                             api_error *error);
void embeddings_request_free(embeddings_request *request);
// `vectors` holds `width` values for each text. NULL when memory ran out.
json_t *embeddings_reply(const embeddings_request *request, const float *vectors, uint32_t width,
                         const char *model_name);
