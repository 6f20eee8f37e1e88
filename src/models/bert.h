// What BERT and its kin share: post-norm blocks in which each token sees its whole text.
#pragma once

#include "models/architecture.h"

#define IN_ENCODER(gguf, hugging_face) NAME("blk.#." gguf, "model.encoder.layer.#." hugging_face)
#define IN_EMBEDDINGS(gguf, hugging_face) NAME(gguf, "model.embeddings." hugging_face)

typedef struct bert_layer {
    nn_attention_weights attention;
    nn_norm attention_norm, feed_forward_norm;
    nn_feed_forward feed_forward; // SwiGLU if it has a gate, and else GELU
} bert_layer;

typedef struct bert {
    const nn_matrix *embedding;
    const nn_matrix *positions, *token_types; // either may be NULL
    nn_norm embedding_norm;
    uint32_t layer_count;
    bert_layer layers[];
} bert;

// `weights` is a bert.
gnl_tensor *bert_forward(nn_builder *b, const void *weights);

// Loads the tables of tokens and of their types. `body` starts the names in a folder that has a head too.
bert *bert_begin(nn_loader *loader, model_shape *shape, const char *body, uint32_t layers);
// All of a model with learned positions, of which the table's first `skipped` go unused. `attention` has its names.
bert *bert_load(nn_loader *loader, model_shape *shape, const char *body, uint32_t skipped, nn_attention_desc attention,
                nn_name attention_norm);
