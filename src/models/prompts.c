#include "models/prompts.h"

#include "base/numbers.h"

enum { LISTED_BYTES = 400 };

static const char *keep(nn_loader *l, span string) {
    char *copy = nn_allocate(l, string.length + 1, 1);
    return copy ? memcpy(copy, string.data, string.length) : "";
}

// Counts them, and lists them if there is room.
static size_t read_stated(nn_loader *l, struct named_prompt *items) {
    static const char prefix[] = "retrieval.prompts.";
    size_t count = 0;
    for (size_t i = 0; i < checkpoint_meta_count(l->source); i++) {
        const char *key = NULL;
        const meta_value *value = checkpoint_meta_at(l->source, i, &key);
        if (strncmp(key, prefix, sizeof prefix - 1) != 0 || value->kind != META_STRING || !value->string.length)
            continue;
        if (items)
            items[count] = (struct named_prompt){keep(l, span_of(key + sizeof prefix - 1)), keep(l, value->string)};
        count++;
    }
    return count;
}

static const char *text_named(const text_prompts *prompts, const char *name) {
    for (size_t i = 0; i < prompts->count; i++)
        if (strcmp(prompts->items[i].name, name) == 0)
            return prompts->items[i].text;
    return NULL;
}

text_prompts prompts_load(nn_loader *l, const model_shape *shape) {
    text_prompts prompts = {.items = nn_allocate(l, MAX(read_stated(l, NULL), 2), sizeof *prompts.items)};
    if (!prompts.items)
        return prompts;
    prompts.count = read_stated(l, prompts.items);
    const char *usual = keep(l, nn_string(l, NAME(NULL, "retrieval.default_prompt_name"), ""));
    prompts.usual = text_named(&prompts, usual) ? usual : NULL;
    prompts.unpooled = !nn_flag(l, NAME(NULL, "pooling.include_prompt"), true);
    if (!prompts.count && shape->query_prompt) {
        prompts.items[prompts.count++] = (struct named_prompt){"query", shape->query_prompt};
        prompts.items[prompts.count++] = (struct named_prompt){"document", shape->document_prompt};
    }
    return prompts;
}

// Models and clients have several words for each of the two. A model with no prompt for them needs none.
static const char *text_of_kind(const text_prompts *prompts, const char *input_type) {
    static const char *const kinds[][4] = {{"query", "search_query"},
                                           {"document", "passage", "corpus", "search_document"}};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        const char *found = NULL;
        bool asked = false;
        for (size_t i = 0; i < COUNT_OF(kinds[kind]) && kinds[kind][i]; i++) {
            asked |= strcmp(input_type, kinds[kind][i]) == 0;
            found = found ? found : text_named(prompts, kinds[kind][i]);
        }
        if (asked)
            return found ? found : "";
    }
    return NULL;
}

static bool refuse_type(const text_prompts *prompts, const char *input_type, gnl_error *error) {
    text known = {0};
    for (size_t i = 0; i < prompts->count && known.length < LISTED_BYTES; i++)
        if (!text_of_kind(prompts, prompts->items[i].name))
            text_printf(&known, ", %.60s", prompts->items[i].name);
    error_set(error, GNL_ERROR_ARGUMENT, "the model has no input type \"%.60s\"; use one of query, document%s",
              input_type, text_string(&known));
    text_free(&known);
    return false;
}

bool prompts_choose(const text_prompts *prompts, const char *input_type, span *prompt, gnl_error *error) {
    input_type = input_type ? input_type : prompts->usual;
    const char *found = input_type ? text_named(prompts, input_type) : "";
    found = found ? found : text_of_kind(prompts, input_type);
    if (!found)
        return refuse_type(prompts, input_type, error);
    *prompt = span_of(found);
    return !*found || !prompts->unpooled ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "the model leaves its prompts out of the pooling (include_prompt), which is not supported; use another "
                "model");
}

bool prompts_encode(const gnl_tokenizer *tokenizer, span prompt, span input, unsigned flags, token_budget budget,
                    gnl_tokens *tokens, gnl_error *error) {
    if (!prompt.length)
        return tokenizer_encode(tokenizer, input, flags, budget, tokens, error);
    text whole = {0};
    text_append(&whole, prompt.data, prompt.length);
    text_append(&whole, input.data, input.length);
    bool encoded = (!whole.failed || FAIL_MEMORY(error)) &&
                   tokenizer_encode(tokenizer, (span){whole.data, whole.length}, flags, budget, tokens, error);
    text_free(&whole);
    return encoded;
}
