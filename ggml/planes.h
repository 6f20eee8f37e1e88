// Quantized tensors, which lie on the GPU in the planes that gunnel's kernels read, and look to ggml like its blocks.
#pragma once

#include "transfer.h"
#include "unpack.h"

#include <ggml.h>

typedef struct planes {
    const quant_format *format; // NULL when the tensor is stored as ggml has it
    uint64_t values;
} planes;

planes planes_of(const struct ggml_tensor *root);

typedef struct planes_access {
    planes layout;
    gpu_range memory;
    transfer *transfer;
    unpacker *unpacker; // of this format
} planes_access;

// Any range of the bytes that ggml would store, also of a tensor that has no planes.
bool planes_write(const planes_access *a, uint64_t offset, const uint8_t *data, size_t size, gnl_error *error);
bool planes_fill(const planes_access *a, uint64_t offset, uint8_t value, uint64_t size, gnl_error *error);
bool planes_read(const planes_access *a, uint64_t offset, uint8_t *data, size_t size, gnl_error *error);
