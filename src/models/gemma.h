// The block that Gemma 3 and Gemma 4 share: attention and GeGLU, each with a norm before it and after it.
#pragma once

#include "models/architecture.h"
#include "models/gemma_mixture.h"

typedef struct gemma_block {
    nn_norm before_attention, after_attention, before_feed_forward, after_feed_forward;
    nn_attention_weights attention;
    nn_feed_forward feed_forward;
    const gemma_mixture *mixture; // may be NULL
} gemma_block;

nn_decoder gemma_load_decoder(nn_loader *loader, model_shape *shape);
// Whether the current layer has a sliding window, and the RoPE of those that do.
bool gemma_layer_slides(nn_loader *loader);
const nn_rope *gemma_local_rope(nn_loader *loader, uint32_t head_size);
gemma_block gemma_load_block(nn_loader *loader, const nn_attention_desc *attention, uint32_t hidden);

gnl_tensor *gemma_embed(nn_builder *b, const nn_matrix *table, uint32_t width);
// The last block drops the rows that need no logits.
gnl_tensor *gemma_apply_block(nn_builder *b, const gemma_block *w, gnl_tensor *x, bool last);
