// Storage buffers.
#include "base/numbers.h"
#include "gpu/native/budget.h"
#include "gpu/native/device.h"
#include "gpu/report.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t gnl_device_used_bytes(const gnl_device *device) {
    return device->allocated_bytes;
}

uint64_t gpu_budget_now(const gnl_device *device) {
    driver_budget budget = {0};
    if (device->caps.pace != GPU_CPU)
        device->calls->budget(device->handle, &budget);
    uint64_t now = report_memory(device->adapter.id.type, budget), most = device->caps.max_total_bytes;
    return now && most ? MIN(now, most) : MAX(now, most);
}

// Past its budget, a driver would put the buffer in system memory, or the system would end the process.
static bool is_within_budget(const gnl_device *device, uint64_t bytes) {
    // Asking is slow, so small buffers do not.
    uint64_t budget = bytes >= 16 * MIB ? gpu_budget_now(device) : device->caps.max_total_bytes;
    return budget == 0 || device->allocated_bytes + bytes <= budget;
}

driver_buffer *buffers_allocate(gnl_device *device, uint64_t bytes, bool readback, gnl_error *error) {
    if (!faults_none(device, error))
        return NULL;
    if (bytes > device->caps.max_buffer_bytes) {
        error_set(error, GNL_ERROR_MEMORY,
                  "a buffer of %" PRIu64 " bytes is past this device's maxBufferSize of %" PRIu64
                  "; use a smaller model, context or batch",
                  bytes, device->caps.max_buffer_bytes);
        return NULL;
    }
    if (is_within_budget(device, bytes)) {
        driver_failure failure; // a lack of room may be called a validation error
        driver_buffer *handle = device->calls->create_buffer(device->handle, ROUND_UP(bytes, 4), readback, &failure);
        if (handle || !faults_survived(device, &failure, error))
            return handle;
    }
    error_set(error, GNL_ERROR_MEMORY,
              "%s has no room for %" PRIu64 " MiB on top of the %" PRIu64
              " MiB in use; close other programs, or use a smaller model or context",
              device->adapter.name, CEIL_DIV(bytes, MIB), device->allocated_bytes / MIB);
    return NULL;
}

bool buffers_range_valid(gpu_range range) {
    return range.buffer && range.offset % 4 == 0 && range.bytes % 4 == 0 && range.offset <= range.buffer->bytes &&
           range.bytes <= range.buffer->bytes - range.offset;
}

gpu_buffer *gpu_buffer_create(gnl_device *device, uint64_t bytes, gnl_error *error) {
    driver_buffer *handle = buffers_allocate(device, bytes, false, error);
    if (!handle)
        return NULL;
    gpu_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        device->calls->free_buffer(handle);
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
    device->calls->free_buffer(buffer->handle);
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
    to.buffer->flushed_by = device->submitted + 1;
    driver_failure failure;
    return device->calls->write(device->handle, &(driver_range){to.buffer->handle, to.offset, to.bytes}, data,
                                &failure) ||
           faults_fail(device, &failure, error);
}
