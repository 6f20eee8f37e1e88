// Gives memory to the tensors that live only while a plan runs.
#pragma once

#include "plan/fusion.h"
#include "plan/store.h"

typedef struct buffer_pool {
    struct pooled_buffer {
        gpu_buffer *buffer;
        uint64_t bytes;
        size_t busy_until; // the last group that needs its present tensor
    } *items;
    size_t count, capacity;
    buffer_store *store; // if set, the buffers are borrowed from it
} buffer_pool;

// Each tensor gets a whole buffer, which passes to another once it is dead. So a kernel's inputs are in other buffers
// than its outputs, and can be bound read-only, which is faster.
bool place_tensors(gnl_device *device, gnl_graph *graph, const fused_group *groups, size_t group_count,
                   buffer_pool *pool, gnl_error *error);
void buffer_pool_free(gnl_device *device, buffer_pool *pool);
