// The stack that Qwen3's mixtures and gpt-oss share: pre-norm blocks of attention and experts.
#pragma once

#include "models/architecture.h"
#include "nn/experts.h"

typedef struct mixture_layer {
    nn_norm attention_norm, experts_norm;
    nn_attention_weights attention;
    nn_experts_weights experts;
} mixture_layer;

typedef struct mixture {
    nn_decoder decoder;
    mixture_layer layers[];
} mixture;

// `weights` is a mixture.
gnl_tensor *mixture_forward(nn_builder *b, const void *weights);
