// How an encoder's rows enter a decoder, in place of some tokens' embeddings.
#pragma once

#include "nn/layers.h"

// `x` is the embedded tokens. Both return it as it is in a step without spans.
gnl_tensor *nn_place_spans(nn_builder *b, gnl_tensor *x);
// Qwen3-VL's DeepStack: the encoder has more to add to its rows after each of the first layers.
gnl_tensor *nn_deepen_spans(nn_builder *b, gnl_tensor *x, uint32_t layer);
