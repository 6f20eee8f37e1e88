#include "models/pooling.h"

#include "base/numbers.h"

#include <jansson.h>
#include <stdio.h>

static gnl_pooling refuse(span name, gnl_error *fault) {
    error_set(fault, GNL_ERROR_UNSUPPORTED,
              "the model's embeddings use %.*s, which is not supported; use a model that only takes the mean, the "
              "first or the last token",
              (int)MIN(name.length, 80), name.data);
    return GNL_POOLING_UNSTATED;
}

static gnl_pooling of_gguf(const nn_loader *loader, gnl_error *fault) {
    char key[80];
    snprintf(key, sizeof key, "%s.pooling_type", loader->architecture);
    const meta_value *type = checkpoint_meta(loader->source, key);
    // gnl_pooling follows GGUF's numbers. Rerankers have the next one.
    if (type && (type->kind != META_INTEGER || type->integer < 0 || type->integer > GNL_POOLING_LAST))
        return refuse(span_of("a pooling_type past 3"), fault);
    return type ? (gnl_pooling)type->integer : GNL_POOLING_UNSTATED;
}

// Older folders have a flag for each mode, and newer ones name it.
static gnl_pooling mode_named(span name) {
    static const char *const names[][2] = {[GNL_POOLING_MEAN] = {"pooling_mode_mean_tokens", "mean"},
                                           [GNL_POOLING_FIRST] = {"pooling_mode_cls_token", "cls"},
                                           [GNL_POOLING_LAST] = {"pooling_mode_lasttoken", "lasttoken"}};
    for (gnl_pooling mode = GNL_POOLING_MEAN; mode <= GNL_POOLING_LAST; mode++)
        if (span_is(name, names[mode][0]) || span_is(name, names[mode][1]))
            return mode;
    return GNL_POOLING_UNSTATED;
}

// They must come in this order, as that is the one that runs.
static bool is_known_module(const char *type, size_t *stage) {
    static const char *const stages[] = {"Transformer", "Pooling", "Dense", "Normalize"};
    const char *dot = strrchr(type, '.');
    size_t before = *stage;
    while (*stage < COUNT_OF(stages) && strcmp(dot ? dot + 1 : type, stages[*stage]) != 0)
        ++*stage;
    return *stage < COUNT_OF(stages) && (before > 0 || strcmp(stages[*stage], "Dense") != 0);
}

gnl_pooling pooling_stated(const nn_loader *loader, gnl_error *fault) {
    if (nn_is_gguf(loader))
        return of_gguf(loader, fault);
    gnl_pooling pooling = GNL_POOLING_UNSTATED;
    for (size_t i = 0, stage = 0; i < checkpoint_meta_count(loader->source); i++) {
        const char *key = NULL;
        const meta_value *value = checkpoint_meta_at(loader->source, i, &key);
        bool named = value->kind == META_STRING;
        if (named && strncmp(key, "modules.", 8) == 0 && !is_known_module(value->string.data, &stage))
            return refuse(value->string, fault);
        if (strncmp(key, "pooling.pooling_mode", 20) != 0 || (value->kind == META_BOOL && !value->integer))
            continue;
        span name = named ? value->string : span_of(key + strlen("pooling."));
        if (pooling || value->kind == META_ARRAY)
            return refuse(span_of("several pooling modes"), fault);
        pooling = mode_named(name);
        if (!pooling)
            return refuse(name, fault);
    }
    return pooling;
}

// Newer versions save it only as the tokenizer's length, where 10^30 stands for none.
uint32_t embedding_length_stated(const checkpoint *source, bool cross_encoder) {
    if (!cross_encoder && !checkpoint_meta(source, "modules.0"))
        return 0;
    const meta_value *stated = checkpoint_meta(source, "sentence.max_seq_length");
    span document = checkpoint_document(source, "tokenizer_config.json");
    json_t *settings = stated || !document.data
                           ? NULL
                           : json_loadb(document.data, document.length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    double length = stated ? stated->real : json_number_value(json_object_get(settings, "model_max_length"));
    json_decref(settings);
    return length >= 1 && length <= INT32_MAX ? (uint32_t)length : 0;
}

// The first two are vLLM's words, and the last is sentence-transformers'.
bool matryoshka_stated(const checkpoint *source) {
    const meta_value *flag = checkpoint_meta(source, "is_matryoshka");
    return (flag && flag->integer) || checkpoint_meta(source, "matryoshka_dimensions") ||
           checkpoint_meta(source, "retrieval.truncate_dim");
}
