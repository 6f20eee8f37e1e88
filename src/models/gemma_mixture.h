// The experts that Gemma 4's mixtures run beside each block's GeGLU.
#pragma once

#include "nn/layers.h"

typedef struct gemma_mixture gemma_mixture;

// NULL when the current layer has none.
const gemma_mixture *gemma_load_mixture(nn_loader *loader, uint32_t width, float epsilon);
// Joins the experts' result for the residual stream `x` with `fed`, the GeGLU's.
gnl_tensor *gemma_mix(nn_builder *b, const gemma_mixture *w, gnl_tensor *x, gnl_tensor *fed);
