// Tokens that a model says must never be sampled, such as the placeholders of its images and audio.
#pragma once

#include "nn/loader.h"

// Reserves a vector to add to the logits. NULL when the model suppresses nothing.
const nn_matrix *suppression_declare(nn_loader *loader, uint32_t vocabulary);
// Fills it in, once it has memory. `mask` may be NULL.
bool suppression_write(const nn_loader *loader, const nn_matrix *mask, gnl_device *device, gnl_error *error);
