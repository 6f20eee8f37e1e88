// An adapter's term of a linear layer. The model's own weights stay as they are, so they may be quantized.
#pragma once

#include "nn/layers.h"

// For a layer whose weights have been declared. NULL when the adapter has nothing for it.
const struct nn_lora *nn_load_lora(nn_loader *loader, const nn_linear *linear, uint32_t columns,
                                   const nn_output_desc *outputs);
// Refuses an adapter of the other kind than the model, for a layer whose rows or columns GGUF has in another order.
void nn_require_own_kind(nn_loader *loader, const nn_linear *linear);

// All outputs side by side with their terms, if one dispatch can give that from `weights`. Otherwise NULL.
gnl_tensor *nn_lora_product(nn_builder *b, const struct nn_lora *lora, gnl_tensor *const *weights, uint32_t count,
                            gnl_tensor *x);
// Or else: the input is lowered before the product, and each output then takes its term.
gnl_tensor *nn_lora_lower(nn_builder *b, const struct nn_lora *lora, gnl_tensor *x);
gnl_tensor *nn_lora_add(nn_builder *b, const struct nn_lora *lora, uint32_t output, gnl_tensor *lowered, gnl_tensor *y);
