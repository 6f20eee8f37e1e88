// Where ggml's tensors lie on the GPU.
#pragma once

#include "gpu/gpu.h"

#include <ggml.h>

// The tensor that owns the memory.
static inline const struct ggml_tensor *root_of(const struct ggml_tensor *tensor) {
    return tensor->view_src ? tensor->view_src : tensor;
}

// The bytes that a root takes.
uint64_t buffer_tensor_bytes(const struct ggml_tensor *root);
// The memory of a root, which the caller may then change. The caller holds the card's lock.
bool buffer_root_memory(const struct ggml_tensor *root, gpu_range *memory, gnl_error *error);
