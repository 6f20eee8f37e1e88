// What a model that was made for search wants before a query, before a document, and so on.
#pragma once

#include "nn/decoder.h"
#include "tokenizer/tokenizer.h"

typedef struct text_prompts {
    struct named_prompt {
        const char *name, *text;
    } *items;
    size_t count;
    const char *usual; // the name of the one for a text of no stated type; may be NULL
    bool unpooled;     // their tokens are to be left out of the pooling
} text_prompts;

// Kept in the loader's memory.
text_prompts prompts_load(nn_loader *loader, const model_shape *shape);
// `input_type` is "query", "document", a name of the model's own, or NULL. The prompt may be empty.
bool prompts_choose(const text_prompts *prompts, const char *input_type, span *prompt, gnl_error *error);
// tokenizer_encode, of the two as one text.
bool prompts_encode(const gnl_tokenizer *tokenizer, span prompt, span input, unsigned flags, token_budget budget,
                    gnl_tokens *tokens, gnl_error *error);
