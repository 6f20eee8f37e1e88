// Buffers that bring results back to the host.
#include "base/numbers.h"
#include "gpu/wgpu/device.h"

#include <inttypes.h>
#include <stdlib.h>

typedef enum readback_state {
    READBACK_IDLE,
    READBACK_WAITING,
    READBACK_ABANDONED, // freed while waiting; its callback finishes the job
    READBACK_MAPPED,
} readback_state;

struct gpu_readback {
    gnl_device *device;
    WGPUBuffer handle;
    uint64_t bytes, filled_bytes;
    readback_state state;
    double tick;
    const void *data; // NULL until first asked for
    uint64_t *nanoseconds;
};

gpu_readback *gpu_readback_create(gnl_device *device, uint64_t bytes, gnl_error *error) {
    WGPUBuffer handle = buffers_allocate(device, bytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, error);
    if (!handle)
        return NULL;
    gpu_readback *readback = malloc(sizeof *readback);
    if (!readback) {
        wgpuBufferRelease(handle);
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    *readback = (gpu_readback){.device = device, .handle = handle, .bytes = ROUND_UP(bytes, 4)};
    device->allocated_bytes += readback->bytes;
    return readback;
}

void gpu_readback_free(gnl_device *device, gpu_readback *readback) {
    if (!readback)
        return;
    WGPUBuffer handle = readback->handle;
    device->allocated_bytes -= readback->bytes;
    free(readback->nanoseconds);
    if (readback->state == READBACK_WAITING)
        readback->state = READBACK_ABANDONED;
    else
        free(readback);
    wgpuBufferRelease(handle);
}

WGPUBuffer readback_prepare(gpu_readback *readback, uint64_t bytes, gnl_error *error) {
    if (readback->state == READBACK_WAITING) {
        error_set(error, GNL_ERROR_ARGUMENT, "a readback was submitted again while still in flight");
        return NULL;
    }
    if (bytes == 0 || bytes > readback->bytes) {
        error_set(error, GNL_ERROR_ARGUMENT, "a readback of %" PRIu64 " bytes cannot receive %" PRIu64, readback->bytes,
                  bytes);
        return NULL;
    }
    if (readback->state == READBACK_MAPPED)
        wgpuBufferUnmap(readback->handle);
    readback->state = READBACK_IDLE;
    readback->data = NULL;
    return readback->handle;
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *target, void *unused) {
    (void)unused;
    gpu_readback *readback = target;
    if (readback->state == READBACK_ABANDONED) {
        free(readback);
    } else if (status == WGPUMapAsyncStatus_Success) {
        readback->state = READBACK_MAPPED;
    } else {
        readback->state = READBACK_IDLE;
        faults_record(readback->device, GNL_ERROR_DEVICE, "results could not be read from the GPU", view_span(message));
    }
}

void readback_request(gpu_readback *readback, uint64_t bytes, double tick) {
    readback->state = READBACK_WAITING;
    readback->filled_bytes = bytes;
    readback->tick = tick;
    wgpuBufferMapAsync(readback->handle, WGPUMapMode_Read, 0, (size_t)bytes,
                       (WGPUBufferMapCallbackInfo){
                           .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_mapped, .userdata1 = readback});
}

// Counted from the first timestamp, since a double cannot hold a whole one.
static const uint64_t *to_nanoseconds(gpu_readback *readback, const uint64_t *ticks) {
    free(readback->nanoseconds);
    readback->nanoseconds = malloc((size_t)readback->filled_bytes);
    if (!readback->nanoseconds) {
        (void)FAIL_MEMORY(&readback->device->fault);
        return NULL;
    }
    for (size_t i = 0; i < readback->filled_bytes / sizeof *ticks; i++)
        readback->nanoseconds[i] = (uint64_t)((double)(MAX(ticks[i], ticks[0]) - ticks[0]) * readback->tick);
    return readback->nanoseconds;
}

const void *gpu_readback_data(gnl_device *device, gpu_readback *readback) {
    if (readback->state != READBACK_MAPPED || readback->data)
        return readback->data;
    if (device->adopted)
        faults_probe(device);
    if (device->dead)
        return NULL; // its buffers may be gone, and asking for the range would abort
    const void *mapped = wgpuBufferGetConstMappedRange(readback->handle, 0, (size_t)readback->filled_bytes);
    readback->data = readback->tick > 0 ? to_nanoseconds(readback, mapped) : mapped;
    return readback->data;
}
