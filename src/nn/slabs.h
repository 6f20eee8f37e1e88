// Packs many ranges into a few buffers of exact size. Allocators round small buffers up, by as much as half.
#pragma once

#include "gpu/gpu.h"

typedef struct slabs {
    gpu_buffer **buffers;
    size_t count;
    uint64_t bytes;
} slabs;

// Fills in the buffer and offset of each range from its size. After a failure, free `memory` as usual.
bool slabs_allocate(slabs *memory, gnl_device *device, gpu_range *const *ranges, size_t count, gnl_error *error);
void slabs_free(slabs *memory, gnl_device *device);
