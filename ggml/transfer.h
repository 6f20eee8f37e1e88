// Moves any range of bytes to and from the GPU, which itself moves only whole words.
#pragma once

#include "gpu/gpu.h"

typedef struct transfer {
    gnl_device *device;
    gpu_readback *readback; // made when first needed
    uint64_t staged_bytes;  // written since the last submit of its own
} transfer;

bool transfer_write(transfer *t, gpu_range to, const void *data, gnl_error *error);
// Waits for all earlier work.
bool transfer_read(transfer *t, gpu_range from, void *data, gnl_error *error);
