// Storage buffers.
#include "base/numbers.h"
#include "gpu/wgpu/device.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t gpu_allocated_bytes(const gnl_device *device) {
    return device->allocated_bytes;
}

WGPUBuffer buffers_allocate(gnl_device *device, uint64_t bytes, WGPUBufferUsage usage, gnl_error *error) {
    if (!faults_none(device, error))
        return NULL;
    if (bytes > device->caps.max_buffer_bytes) {
        error_set(error, GNL_ERROR_MEMORY,
                  "a buffer of %" PRIu64 " bytes is past this device's maxBufferSize of %" PRIu64
                  "; use a smaller model, context or batch",
                  bytes, device->caps.max_buffer_bytes);
        return NULL;
    }
    gnl_error caught;
    faults_try(device);
    WGPUBufferDescriptor descriptor = {.size = ROUND_UP(bytes, 4), .usage = usage};
    bool fits = !device->caps.max_total_bytes || device->allocated_bytes + bytes <= device->caps.max_total_bytes;
    WGPUBuffer handle = fits ? wgpuDeviceCreateBuffer(device->handle, &descriptor) : NULL;
    bool created = faults_catch(device, &caught) && fits; // a lack of room may be called a validation error
    faults_probe(device);
    if (faults_none(device, error)) {
        if (created)
            return handle;
        error_set(error, GNL_ERROR_MEMORY,
                  "%s has no room for %" PRIu64 " MiB on top of the %" PRIu64
                  " MiB in use; close other programs, or use a smaller model or context",
                  device->adapter.name, CEIL_DIV(bytes, MIB), device->allocated_bytes / MIB);
    }
    if (handle)
        wgpuBufferRelease(handle);
    return NULL;
}

bool buffers_range_valid(gpu_range range) {
    return range.buffer && range.offset % 4 == 0 && range.bytes % 4 == 0 && range.offset <= range.buffer->bytes &&
           range.bytes <= range.buffer->bytes - range.offset;
}

gpu_buffer *gpu_buffer_create(gnl_device *device, uint64_t bytes, gnl_error *error) {
    WGPUBufferUsage usage = WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst | WGPUBufferUsage_CopySrc;
    WGPUBuffer handle = buffers_allocate(device, bytes, usage, error);
    if (!handle)
        return NULL;
    gpu_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        wgpuBufferRelease(handle);
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    *buffer = (gpu_buffer){.handle = handle, .bytes = ROUND_UP(bytes, 4)};
    device->allocated_bytes += buffer->bytes;
    return buffer;
}

void gpu_buffer_free(gnl_device *device, gpu_buffer *buffer) {
    if (!buffer)
        return;
    // A queued write holds the buffer and its staging memory until some submit carries it.
    if (buffer->flushed_by > device->submitted)
        gpu_submit(device, &(gpu_work){0}, NULL);
    // Not destroyed: wgpu-native aborts on a submit whose bindings name a destroyed buffer.
    wgpuBufferRelease(buffer->handle);
    device->allocated_bytes -= buffer->foreign ? 0 : buffer->bytes;
    free(buffer);
}

bool gpu_write(gnl_device *device, gpu_range to, const void *data, gnl_error *error) {
    if (!faults_none(device, error))
        return false;
    if (!buffers_range_valid(to))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "a write of %" PRIu64 " bytes at %" PRIu64 " is unaligned or outside its buffer", to.bytes,
                    to.offset);
    if (to.bytes == 0)
        return true;
    faults_guard(device);
    wgpuQueueWriteBuffer(device->queue, to.buffer->handle, to.offset, data, (size_t)to.bytes);
    to.buffer->flushed_by = device->submitted + 1;
    return faults_unguard(device, error);
}
