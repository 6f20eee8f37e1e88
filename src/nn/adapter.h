// A LoRA adapter's files, from PEFT or in GGUF, as a model's layers look for their parts in them. Either kind of
// adapter serves either kind of model.
#pragma once

#include "nn/loader.h"

enum { ADAPTER_MAX_RANK = 1024 };

// One linear layer's two matrices. Both are NULL if it has none.
typedef struct adapter_pair {
    const checkpoint_tensor *down, *up;
    uint32_t rank;
} adapter_pair;

// Checks the settings of the checkpoint's adapter, if it has one. Call it before the architecture declares anything.
void nn_adapter_begin(nn_loader *loader);
// Of the current layer, and checked against its shape. The loader has an adapter.
adapter_pair nn_adapter_find(nn_loader *loader, nn_name name, uint32_t columns, uint32_t rows);
bool nn_adapter_is_gguf(const nn_loader *loader);
// Sets the scales of its uploads, and refuses an adapter with tensors left over. Returns one that was let through
// for a part of its name among `ignored`, or NULL.
const char *nn_adapter_finish(nn_loader *loader, const char *const *ignored, size_t ignored_count);
