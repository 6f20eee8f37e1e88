#include "nn/slabs.h"

#include "base/error.h"
#include "base/numbers.h"

#include <stdlib.h>

bool slabs_allocate(slabs *memory, gnl_device *device, gpu_range *const *ranges, size_t count, gnl_error *error) {
    uint64_t limit = MIN(gpu_capabilities(device)->max_buffer_bytes, 512 * MIB);
    *memory = (slabs){.buffers = (gpu_buffer **)calloc(count + 1, sizeof *memory->buffers)};
    if (!memory->buffers)
        return FAIL_MEMORY(error);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t bytes = 0;
        for (; end < count; end++) {
            uint64_t offset = ROUND_UP(bytes, GPU_BINDING_ALIGNMENT);
            if (end > first && offset + ranges[end]->bytes > limit)
                break;
            ranges[end]->offset = offset;
            bytes = offset + ranges[end]->bytes;
        }
        gpu_buffer *buffer = gpu_buffer_create(device, bytes, error);
        if (!buffer)
            return false;
        memory->buffers[memory->count++] = buffer;
        memory->bytes += bytes;
        for (size_t i = first; i < end; i++)
            ranges[i]->buffer = buffer;
    }
    return true;
}

void slabs_free(slabs *memory, gnl_device *device) {
    for (size_t i = 0; i < memory->count; i++)
        gpu_buffer_free(device, memory->buffers[i]);
    free((void *)memory->buffers);
    *memory = (slabs){0};
}
