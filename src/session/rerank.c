#include "session/rerank.h"

#include "base/array.h"
#include "base/numbers.h"
#include "session/embedder.h"
#include "tokenizer/pairs.h"

#include <stdlib.h>

bool rerank_begin(rerank_pairs *pairs, const gnl_model *model, const rerank_desc *desc, gnl_error *error) {
    *pairs = (rerank_pairs){.model = model, .desc = *desc};
    if (!embedder_check_use(model, true, error))
        return false;
    if (!model->tokenizer)
        return FAIL(error, GNL_ERROR_ARGUMENT, "reranking needs text; load the model with its tokenizer");
    size_t least = pair_frame_count(model->tokenizer) + 2;
    if (desc->budget.context < least)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a query and a document need a context of at least %zu tokens; raise it",
                    least);
    span prompt;
    return prompts_choose(&model->prompts, NULL, &prompt, error) &&
           prompts_encode(model->tokenizer, prompt, desc->query, GNL_TOKENIZE_NO_BOS, desc->budget, &pairs->query,
                          error);
}

static bool check_length(const rerank_pairs *pairs, size_t document_tokens, gnl_error *error) {
    token_budget budget = pairs->desc.budget;
    size_t count = pairs->query.count + document_tokens + pair_frame_count(pairs->model->tokenizer);
    return pairs->desc.truncate || count <= budget.context ||
           FAIL(error, GNL_ERROR_LIMIT,
                "document %zu and the query have %s%zu tokens, and the context holds %u; split it, or ask to truncate "
                "it",
                pairs->count + 1, budget_is_exceeded(budget, count) ? "at least " : "", count, budget.context);
}

bool rerank_add(rerank_pairs *pairs, span document, gnl_error *error) {
    const gnl_tokenizer *tokenizer = pairs->model->tokenizer;
    gnl_tokens tokens;
    if (!ARRAY_RESERVE(pairs->items, pairs->capacity, pairs->count + 1))
        return FAIL_MEMORY(error);
    if (!tokenizer_encode(tokenizer, document, GNL_TOKENIZE_NO_BOS, pairs->desc.budget, &tokens, error))
        return false;
    if (pairs->desc.document_tokens)
        tokens.count = MIN(tokens.count, pairs->desc.document_tokens);
    bool added =
        check_length(pairs, tokens.count, error) &&
        pair_join(tokenizer, pairs->query, tokens, pairs->desc.budget.context, &pairs->items[pairs->count], error);
    pairs->count += added;
    free(tokens.ids);
    return added;
}

void rerank_free(rerank_pairs *pairs) {
    for (size_t i = 0; i < pairs->count; i++)
        free(pairs->items[i].ids);
    free(pairs->items);
    free(pairs->query.ids);
    *pairs = (rerank_pairs){0};
}
