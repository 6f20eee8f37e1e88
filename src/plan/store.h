// Buffers that plans borrow for their temporary tensors. A device runs one plan at a time, so any number can share one.
#pragma once

#include "gpu/gpu.h"

// Zero is empty, as it is again when all of its buffers are returned.
typedef struct buffer_store {
    struct stored_buffer {
        gpu_buffer *buffer;
        uint64_t bytes;
        size_t borrowers;
        const void *last_borrower;
    } *items;
    size_t count, capacity;
} buffer_store;

// A buffer of at least `bytes` that `borrower` does not have yet. A borrower takes all of its buffers in one go.
gpu_buffer *store_borrow(buffer_store *store, gnl_device *device, uint64_t bytes, const void *borrower,
                         gnl_error *error);
// Accepts NULL.
void store_return(buffer_store *store, gnl_device *device, gpu_buffer *buffer);
