// Buffers that bring results back to the host.
#include "base/numbers.h"
#include "gpu/native/device.h"

#include <inttypes.h>
#include <stdlib.h>

struct gpu_readback {
    driver_buffer *handle;
    uint64_t bytes, filled_bytes;
    uint64_t filled_by; // the number of the submit that fills and maps it; 0 while it is unmapped
    bool timestamps;
    const void *data; // NULL until first asked for
    uint64_t *nanoseconds;
    gpu_readback *next; // among the abandoned
};

static bool in_flight(const gnl_device *device, const gpu_readback *readback) {
    return readback->filled_by > device->finished;
}

gpu_readback *gpu_readback_create(gnl_device *device, uint64_t bytes, gnl_error *error) {
    driver_buffer *handle = buffers_allocate(device, bytes, true, error);
    if (!handle)
        return NULL;
    gpu_readback *readback = malloc(sizeof *readback);
    if (!readback) {
        device->calls->free_buffer(handle);
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    *readback = (gpu_readback){.handle = handle, .bytes = ROUND_UP(bytes, 4)};
    device->allocated_bytes += readback->bytes;
    return readback;
}

void readback_collect(gnl_device *device) {
    for (gpu_readback **link = &device->abandoned; *link;) {
        gpu_readback *readback = *link;
        if (in_flight(device, readback) && !device->dead) {
            link = &readback->next;
            continue;
        }
        *link = readback->next;
        device->calls->free_buffer(readback->handle);
        free(readback->nanoseconds);
        free(readback);
    }
}

// One in flight is kept until it arrives, as a driver could not tell a cancelled mapping from a failed one.
void gpu_readback_free(gnl_device *device, gpu_readback *readback) {
    if (!readback)
        return;
    device->allocated_bytes -= readback->bytes;
    readback->next = device->abandoned;
    device->abandoned = readback;
    readback_collect(device);
}

driver_buffer *readback_prepare(gnl_device *device, gpu_readback *readback, uint64_t bytes, gnl_error *error) {
    if (in_flight(device, readback)) {
        error_set(error, GNL_ERROR_ARGUMENT, "a readback was submitted again while still in flight");
        return NULL;
    }
    if (bytes == 0 || bytes > readback->bytes) {
        error_set(error, GNL_ERROR_ARGUMENT, "a readback of %" PRIu64 " bytes cannot receive %" PRIu64, readback->bytes,
                  bytes);
        return NULL;
    }
    bool mapped = readback->filled_by != 0;
    readback->filled_by = 0;
    readback->data = NULL;
    driver_failure failure;
    if (!mapped || device->calls->unmap(device->handle, readback->handle, &failure))
        return readback->handle;
    faults_fail(device, &failure, error);
    return NULL;
}

void readback_await(gpu_readback *readback, uint64_t submit, uint64_t bytes, bool timestamps) {
    readback->filled_by = submit;
    readback->filled_bytes = bytes;
    readback->timestamps = timestamps;
}

// Counted from the first timestamp, since a double cannot hold a whole one.
static const uint64_t *to_nanoseconds(gnl_device *device, gpu_readback *readback, const uint64_t *ticks) {
    free(readback->nanoseconds);
    readback->nanoseconds = malloc((size_t)readback->filled_bytes);
    if (!readback->nanoseconds) {
        (void)FAIL_MEMORY(&device->fault);
        return NULL;
    }
    double tick = device->calls->tick(device->handle);
    for (size_t i = 0; i < readback->filled_bytes / sizeof *ticks; i++)
        readback->nanoseconds[i] = (uint64_t)((double)(MAX(ticks[i], ticks[0]) - ticks[0]) * tick);
    return readback->nanoseconds;
}

const void *gpu_readback_data(gnl_device *device, gpu_readback *readback) {
    if (readback->data || readback->filled_by == 0 || in_flight(device, readback) || device->dead)
        return readback->data;
    driver_failure failure;
    const void *mapped = device->calls->read(device->handle, readback->handle, readback->filled_bytes, &failure);
    if (mapped)
        readback->data = readback->timestamps ? to_nanoseconds(device, readback, mapped) : mapped;
    else
        faults_fail(device, &failure, NULL);
    return readback->data;
}
