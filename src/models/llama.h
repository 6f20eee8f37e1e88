// Llama's stack, for the architectures that differ from it only within attention or in how they store weights.
#pragma once

#include "models/architecture.h"

typedef struct llama_layer {
    nn_norm attention_norm, feed_forward_norm;
    nn_attention_weights attention;
    nn_feed_forward feed_forward;
} llama_layer;

typedef struct llama {
    nn_decoder decoder;
    llama_layer layers[];
} llama;

// Declares all but the layers. NULL after a failure.
llama *llama_begin(nn_loader *loader, model_shape *shape);
// Declares the current layer.
void llama_load_layer(nn_loader *loader, llama *model, const nn_attention_desc *attention,
                      nn_feed_forward (*load_feed_forward)(nn_loader *loader, uint32_t width, uint32_t hidden));
// For checkpoints that keep the gate's rows and the up projection's in one tensor.
nn_feed_forward llama_load_fused_feed_forward(nn_loader *loader, nn_name gate_up, nn_name down, uint32_t width,
                                              uint32_t hidden);
gnl_tensor *llama_forward(nn_builder *b, const void *weights);

extern const nn_default mistral_defaults[];
