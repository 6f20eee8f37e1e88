#include "gpu/native/foreign.h"

#include "gpu/native/device.h"

#include <stdlib.h>

void gpu_device_hold(gnl_device *device) {
    device->holders++;
}

bool gpu_device_is_shared(const gnl_device *device, gnl_error *error) {
    return device->sharing ||
           FAIL(error, GNL_ERROR_ARGUMENT,
                "to wrap or unwrap a buffer, open the device with `adopt`; gnl_import shares memory between graphs");
}

gpu_buffer *gpu_buffer_wrap(gnl_device *device, struct WGPUBufferImpl *given, gnl_error *error) {
    // wgpu-native looks a buffer up by its number, so one of another instance aborts, or stands for a different buffer.
    if (!faults_none(device, error) || !gpu_device_is_shared(device, error))
        return NULL;
    driver_buffer *handle = (driver_buffer *)given;
    driver_failure failure;
    // Later, a refusal would count as a failure of the whole device.
    if (!device->sharing->check(device->handle, handle, &failure)) {
        if (faults_survived(device, &failure, error))
            error_set(error, GNL_ERROR_ARGUMENT,
                      "a wrapped buffer must be a live one of this device, with Storage usage: %s",
                      faults_words(&failure));
        return NULL;
    }
    gpu_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    uint64_t bytes = device->sharing->hold(handle);
    *buffer = (gpu_buffer){.handle = handle, .bytes = bytes / 4 * 4, .foreign = device->sharing, .may_be_mapped = true};
    return buffer;
}

// wgpuBufferGetMapState aborts in wgpu-native 27, so only unmapping tells.
static bool was_mapped(gnl_device *device, gpu_buffer *buffer) {
    if (!buffer->may_be_mapped)
        return false;
    buffer->may_be_mapped = false;
    driver_failure failure;
    return device->calls->unmap(device->handle, buffer->handle, &failure);
}

bool gpu_buffer_is_ready(gnl_device *device, gpu_buffer *buffer, gnl_error *error) {
    if (!buffer->foreign)
        return true;
    driver_failure failure;
    if (!buffer->foreign->check(device->handle, buffer->handle, &failure))
        return faults_survived(device, &failure, error) &&
               FAIL(error, GNL_ERROR_ARGUMENT, "a wrapped buffer was destroyed; free its graph first: %s",
                    faults_words(&failure));
    return !was_mapped(device, buffer) ||
           FAIL(error, GNL_ERROR_ARGUMENT,
                "a wrapped buffer was still mapped, and now is not; call wgpuBufferUnmap before using its graph");
}

struct WGPUBufferImpl *gpu_buffer_handle(const gpu_buffer *buffer) {
    return (struct WGPUBufferImpl *)buffer->handle;
}

uint64_t gpu_buffer_bytes(const gpu_buffer *buffer) {
    return buffer->bytes;
}

bool gpu_buffer_allows_copy(const gpu_buffer *buffer, bool writing, gnl_error *error) {
    return !buffer->foreign || buffer->foreign->allows_copy(buffer->handle, writing) ||
           FAIL(error, GNL_ERROR_ARGUMENT, "the wrapped buffer cannot be %s; create it with %s usage",
                writing ? "written" : "read", writing ? "CopyDst" : "CopySrc");
}
