#include "models/pooled_head.h"

#include "base/numbers.h"

#include <stdio.h>

// Without them their tensors are left over, which calls for the full web runtime.
#ifdef GNL_CHAT_ONLY
enum { HAS_HEADS = false };
#else
enum { HAS_HEADS = true };
#endif

gnl_tensor *pooled_head_apply(nn_builder *b, const pooled_head *head, gnl_tensor *x) {
    for (const struct pooled_layer *layer = head->layers; layer < head->layers + head->layer_count; layer++) {
        x = nn_apply(b, &layer->linear, x);
        x = layer->tanh ? gnl_soft_cap(x, 1) : x;
    }
    return x;
}

static void add_layer(nn_loader *l, pooled_head *head, nn_name name, bool tanh) {
    if (head->layer_count == POOLED_MAX_LAYERS) {
        LOADER_FAIL(l, GNL_ERROR_LIMIT, "the model has more than the limit of %d dense layers after its pooling",
                    POOLED_MAX_LAYERS);
        return;
    }
    uint32_t rows = nn_rows_of(l, name);
    head->layers[head->layer_count++] = (struct pooled_layer){nn_load_linear(l, name, head->width, rows), tanh};
    head->width = rows;
}

// Whether a setting names `function`, by the path of its class in torch. The only other choice is no function.
static bool names_function(nn_loader *l, const char *key, const char *function) {
    span path = nn_string(l, NAME(NULL, key), function), name = path;
    for (size_t i = 0; i < path.length; i++)
        if (path.data[i] == '.')
            name = (span){path.data + i + 1, path.length - i - 1};
    if (!span_is(name, function) && !span_is(name, "Identity"))
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "the model's %s is %.*s, which is not supported; use a model with %s or Identity", key,
                    (int)MIN(path.length, 80), path.data, function);
    return span_is(name, function);
}

static void load_dense_layers(nn_loader *l, pooled_head *head) {
    for (unsigned module = 0; module < CHECKPOINT_MAX_MODULES; module++) {
        char gguf[16], folder[24], key[48];
        snprintf(gguf, sizeof gguf, "dense_%u", module);
        snprintf(folder, sizeof folder, "%u_Dense.linear", module);
        snprintf(key, sizeof key, "%u_Dense.out_features", module);
        if (!nn_find(l, NAME(gguf, folder), "weight") && !nn_has_setting(l, NAME(NULL, key)))
            continue;
        snprintf(key, sizeof key, "%u_Dense.use_residual", module);
        nn_forbid(l, NAME(NULL, key));
        snprintf(key, sizeof key, "%u_Dense.activation_function", module);
        add_layer(l, head, NAME(gguf, folder), !nn_is_gguf(l) && names_function(l, key, "Tanh"));
    }
}

// sentence-transformers has stated it in three places. GGUF has none, and llama.cpp gives the logit.
static bool states_sigmoid(nn_loader *l) {
    static const char *const keys[] = {"retrieval.activation_fn", "sentence_transformers.activation_fn",
                                       "sbert_ce_default_activation_function"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (nn_has_setting(l, NAME(NULL, keys[i])))
            return names_function(l, keys[i], "Sigmoid");
    return !nn_is_gguf(l);
}

// BERT's hidden layer is its pooler, and RoBERTa's is part of the classifier.
static void load_classifier(nn_loader *l, pooled_head *head) {
    bool pooler = nn_find(l, NAME(NULL, "classifier"), "weight");
    const nn_name hidden = NAME("cls", pooler ? "model.pooler.dense" : "classifier.dense");
    const nn_name output = NAME("cls.output", pooler ? "classifier" : "classifier.out_proj");
    if (!nn_find(l, output, "weight"))
        return;
    if (nn_rows_of(l, output) != 1)
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "the model is a classifier with %u labels; use a cross-encoder, which gives one score",
                    nn_rows_of(l, output));
    if (nn_is_gguf(l) && !nn_find(l, hidden, "weight"))
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "the converter to GGUF dropped this cross-encoder's pooler (cls.weight), so its scores would be "
                    "wrong; use the model's Hugging Face folder");
    add_layer(l, head, hidden, true);
    add_layer(l, head, output, false);
    head->scores = true;
    head->sigmoid = states_sigmoid(l);
}

pooled_head pooled_head_load(nn_loader *l, const model_shape *shape) {
    pooled_head head = {.width = shape->width};
    if (!HAS_HEADS)
        return head;
    // They are small, and no later layer evens their errors out.
    const quant_format *quantize_to = l->quantize_to;
    l->quantize_to = NULL;
    load_dense_layers(l, &head);
    if (shape->bidirectional)
        load_classifier(l, &head);
    l->quantize_to = quantize_to;
    return head;
}
