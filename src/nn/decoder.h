// What decoders share around their layers: the common settings, the embedding, the final norm and the head.
#pragma once

#include "nn/spans.h"

typedef struct model_shape {
    uint32_t vocabulary, context, width;
    bool learned_positions; // so the context is a hard limit
    bool bidirectional;     // each token sees its whole text
    bool headless;          // it gives embeddings, and no logits
    span_attention span_attention;
    uint32_t span_token;                        // what its tables of tokens are asked for at the rows of a span
    uint32_t deep_layers;                       // how many of its first layers call nn_deepen_spans
    uint32_t token_types;                       // rows in its table of them, if it has one
    uint32_t reach;                             // of its windows to either side, if they look both ways
    const char *query_prompt, *document_prompt; // that its makers ask for, where its files state none
    bool matryoshka;                            // as in gnl_model_info
} model_shape;

typedef struct nn_decoder {
    uint32_t layer_count, width, context;
    float epsilon;
    float soft_cap; // of the logits; 0 is none
    const nn_matrix *embedding, *head;
    nn_norm final_norm;
} nn_decoder;

// 0 after a failure.
uint32_t nn_layer_count(nn_loader *loader, nn_name name);
// Of `shape` it keeps `bidirectional`, and sets the rest.
nn_decoder nn_load_decoder(nn_loader *loader, model_shape *shape);
// The same, under other names for the final norm and for config.json's epsilon.
nn_decoder nn_load_decoder_with(nn_loader *loader, model_shape *shape, nn_name final_norm, const char *epsilon_key);
// The output matrix, which may be `embedding`. NULL for a folder that was saved without one.
const nn_matrix *nn_load_head(nn_loader *loader, const nn_matrix *embedding, model_shape *shape);
// The final norm and the head.
gnl_tensor *nn_logits(nn_builder *b, const nn_decoder *decoder, gnl_tensor *x);

// The width of the current layer's feed-forward block.
uint32_t nn_hidden_size(nn_loader *loader);
// Attention under the usual names, with the model's RoPE on halves of heads, and no norms or window.
nn_attention_desc nn_attention_settings(nn_loader *loader, const nn_decoder *decoder);
// The same with M-RoPE: see nn_load_grid_rope.
nn_attention_desc nn_grid_attention_settings(nn_loader *loader, const nn_decoder *decoder, uint32_t row_pairs,
                                             uint32_t column_pairs);
// The same, but the caller sets `key_heads`, `head_size` and `rope`.
nn_attention_desc nn_attention_names(nn_loader *loader, const nn_decoder *decoder);
// Names the usual norms of query and key heads.
void nn_add_head_norms(nn_attention_desc *attention);
// Whether config.json's layer_types gives the current layer a window.
bool nn_layer_slides(nn_loader *loader, bool fallback);
