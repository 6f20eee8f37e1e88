#include "gpu/wgpu/foreign.h"

#include "gpu/wgpu/device.h"

#include <stdlib.h>

void gpu_device_hold(gnl_device *device) {
    device->holders++;
}

// Later, a refusal would count as a failure of the whole device.
static bool can_bind(gnl_device *device, WGPUBuffer handle, gnl_error *caught) {
    faults_try(device);
    WGPUBindGroupLayoutEntry slot = {.visibility = WGPUShaderStage_Compute,
                                     .buffer.type = WGPUBufferBindingType_Storage};
    WGPUBindGroupLayout layout = wgpuDeviceCreateBindGroupLayout(
        device->handle, &(WGPUBindGroupLayoutDescriptor){.entryCount = 1, .entries = &slot});
    WGPUBindGroupEntry entry = {.buffer = handle, .size = 4};
    WGPUBindGroup group = wgpuDeviceCreateBindGroup(
        device->handle, &(WGPUBindGroupDescriptor){.layout = layout, .entryCount = 1, .entries = &entry});
    wgpuBindGroupRelease(group);
    wgpuBindGroupLayoutRelease(layout);
    return faults_catch(device, caught);
}

gpu_buffer *gpu_buffer_wrap(gnl_device *device, WGPUBuffer handle, gnl_error *error) {
    gnl_error caught;
    if (!faults_none(device, error))
        return NULL;
    // wgpu-native looks a buffer up by its number, so one of another instance aborts, or stands for a different buffer.
    if (!device->adopted) {
        error_set(error, GNL_ERROR_ARGUMENT,
                  "to wrap a buffer, open the device with `adopt`; gnl_import shares memory between graphs");
        return NULL;
    }
    if (!can_bind(device, handle, &caught)) {
        error_set(error, GNL_ERROR_ARGUMENT,
                  "a wrapped buffer must be a live one of this device, with Storage usage: %s", caught.message);
        return NULL;
    }
    gpu_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    wgpuBufferAddRef(handle);
    *buffer = (gpu_buffer){
        .handle = handle, .bytes = wgpuBufferGetSize(handle) / 4 * 4, .foreign = true, .may_be_mapped = true};
    return buffer;
}

// wgpuBufferGetMapState aborts in wgpu-native 27, so only unmapping tells.
static bool was_mapped(gnl_device *device, gpu_buffer *buffer) {
    if (!buffer->may_be_mapped)
        return false;
    buffer->may_be_mapped = false;
    gnl_error caught;
    faults_try(device);
    wgpuBufferUnmap(buffer->handle);
    return faults_catch(device, &caught);
}

bool gpu_buffer_is_ready(gnl_device *device, gpu_buffer *buffer, gnl_error *error) {
    gnl_error caught;
    if (!buffer->foreign)
        return true;
    if (!can_bind(device, buffer->handle, &caught)) {
        faults_probe(device);
        return faults_none(device, error) &&
               FAIL(error, GNL_ERROR_ARGUMENT, "a wrapped buffer was destroyed; free its graph first: %s",
                    caught.message);
    }
    return !was_mapped(device, buffer) ||
           FAIL(error, GNL_ERROR_ARGUMENT,
                "a wrapped buffer was still mapped, and now is not; call wgpuBufferUnmap before using its graph");
}

WGPUBuffer gpu_buffer_handle(const gpu_buffer *buffer) {
    return buffer->handle;
}

uint64_t gpu_buffer_bytes(const gpu_buffer *buffer) {
    return buffer->bytes;
}

bool gpu_buffer_allows_copy(const gpu_buffer *buffer, bool writing, gnl_error *error) {
    return (wgpuBufferGetUsage(buffer->handle) & (writing ? WGPUBufferUsage_CopyDst : WGPUBufferUsage_CopySrc)) ||
           FAIL(error, GNL_ERROR_ARGUMENT, "the wrapped buffer cannot be %s; create it with %s usage",
                writing ? "written" : "read", writing ? "CopyDst" : "CopySrc");
}
