// Buffers that pass between gunnel and a program that uses the same WebGPU device.
#pragma once

#include "gpu/gpu.h"

struct WGPUBufferImpl;

// Keeps the device open until one more gnl_device_close.
void gpu_device_hold(gnl_device *device);
// Fails unless the device was adopted.
bool gpu_device_is_shared(const gnl_device *device, gnl_error *error);

// Takes a reference, which gpu_buffer_free gives up. The device stays usable when the buffer is refused.
gpu_buffer *gpu_buffer_wrap(gnl_device *device, struct WGPUBufferImpl *given, gnl_error *error);
// Names any buffer, but is a WGPUBuffer only on an adopted device.
struct WGPUBufferImpl *gpu_buffer_handle(const gpu_buffer *buffer);
uint64_t gpu_buffer_bytes(const gpu_buffer *buffer);
// Call before each use. False when the program has destroyed the buffer or left it mapped, on which a submit aborts.
bool gpu_buffer_is_ready(gnl_device *device, gpu_buffer *buffer, gnl_error *error);
// Whether its usage allows gpu_write, or else a readback.
bool gpu_buffer_allows_copy(const gpu_buffer *buffer, bool writing, gnl_error *error);
