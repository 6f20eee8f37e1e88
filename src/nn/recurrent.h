// Layers that mix tokens through a state of fixed size, in place of a KV cache.
#pragma once

#include "nn/layers.h"
#include "ops/recurrent.h"

// Declares a layer's state of `size` floats, and returns its index.
size_t nn_add_state(nn_loader *loader, uint32_t size);
recurrence nn_recurrence(nn_builder *b, size_t state);
// The taps of a convolution of each channel by itself, as a vector.
nn_upload nn_expect_taps(nn_loader *loader, nn_name name, uint32_t channels, uint32_t taps);

typedef struct nn_delta_net_weights {
    delta_net_desc desc;
    nn_linear inputs, output;
    const nn_matrix *constants;
    size_t state;
} nn_delta_net_weights;

delta_net_desc nn_delta_net_settings(nn_loader *loader, float epsilon);
nn_delta_net_weights nn_load_delta_net(nn_loader *loader, delta_net_desc desc, uint32_t width);
gnl_tensor *nn_delta_net(nn_builder *b, const nn_delta_net_weights *weights, gnl_tensor *x);
