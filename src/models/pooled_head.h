// The layers after pooling: sentence-transformers' dense ones, or a cross-encoder's classifier.
#pragma once

#include "nn/decoder.h"

enum { POOLED_MAX_LAYERS = 4 };

typedef struct pooled_head {
    struct pooled_layer {
        nn_linear linear;
        bool tanh;
    } layers[POOLED_MAX_LAYERS];
    uint32_t layer_count;
    uint32_t width; // of its result
    bool scores;    // that is one number, which tells how well the second text of a pair answers the first
    bool sigmoid;   // and is to be brought between 0 and 1
} pooled_head;

// It has no layers if the model has none.
pooled_head pooled_head_load(nn_loader *loader, const model_shape *shape);
gnl_tensor *pooled_head_apply(nn_builder *b, const pooled_head *head, gnl_tensor *x);
