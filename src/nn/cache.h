// The f16 keys and values of one sequence: a row per position. A layer too large for a binding is cut by heads.
#pragma once

#include "nn/loader.h"
#include "nn/slabs.h"

typedef struct nn_cache_layer {
    uint32_t heads_per_part, part_count;
    gpu_range *keys, *values;
} nn_cache_layer;

typedef struct nn_cache {
    uint32_t context;
    nn_cache_layer *layers;
    gpu_range *states; // of the recurrent layers, with their snapshots
    arena memory;
    slabs buffers;
} nn_cache;

uint64_t nn_cache_bytes(const nn_loader *model, uint32_t context);
// After a failure there is nothing to free.
bool nn_cache_create(nn_cache *cache, gnl_device *device, const nn_loader *model, uint32_t context, gnl_error *error);
void nn_cache_free(nn_cache *cache, gnl_device *device);
