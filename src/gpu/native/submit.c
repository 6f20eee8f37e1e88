// Submitting work and noticing that it has finished: the path that every token takes.
#include "base/array.h"
#include "base/numbers.h"
#include "gpu/native/device.h"
#include "platform/platform.h"

enum { TIMESTAMP_PAIR_BYTES = 2 * sizeof(uint64_t) };

static bool work_allowed(const gnl_device *device, const gpu_work *work, gnl_error *error) {
    for (size_t i = 0; i < work->dispatch_count; i++) {
        const gpu_dispatch *dispatch = &work->dispatches[i];
        if (MAX(dispatch->groups[0], dispatch->groups[1]) > device->caps.max_groups)
            return FAIL(error, GNL_ERROR_LIMIT, "%s asks for %u by %u workgroups, and this device allows %u each way",
                        dispatch->pipeline->name, (unsigned)dispatch->groups[0], (unsigned)dispatch->groups[1],
                        (unsigned)device->caps.max_groups);
    }
    if (work->timed && !device->caps.timestamps)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "%s cannot time kernels, as it lacks timestamp-query",
                    device->adapter.name);
    if (work->timed && (!work->readback || work->dispatch_count > GPU_MAX_TIMED))
        return FAIL(error, GNL_ERROR_ARGUMENT, "a timed submit needs a readback and at most %d dispatches",
                    GPU_MAX_TIMED);
    if (!work->timed && work->readback && !buffers_range_valid(work->result))
        return FAIL(error, GNL_ERROR_ARGUMENT, "the result of a submit is unaligned or outside its buffer");
    return true;
}

driver_dispatch submit_dispatch_of(const gpu_dispatch *dispatch) {
    return (driver_dispatch){
        dispatch->pipeline->handle, (driver_bindings *)dispatch->bindings, {dispatch->groups[0], dispatch->groups[1]}};
}

static bool encode_dispatches(gnl_device *device, const gpu_work *work, gnl_error *error) {
    if (!ARRAY_RESERVE(device->encoded, device->encoded_capacity, work->dispatch_count + 1)) // and a receipt
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < work->dispatch_count; i++) {
        if (!pipelines_await(device, work->dispatches[i].pipeline, error))
            return false;
        device->encoded[i] = submit_dispatch_of(&work->dispatches[i]);
    }
    return true;
}

bool gpu_submit(gnl_device *device, const gpu_work *work, gnl_error *error) {
    if (!faults_none(device, error) || !work_allowed(device, work, error) || !encode_dispatches(device, work, error))
        return false;
    driver_work encoded = {.dispatches = device->encoded, .dispatch_count = work->dispatch_count};
    driver_result *result = &encoded.results[0];
    if (work->timed) {
        encoded.timestamp_capacity = 2 * GPU_MAX_TIMED;
        result->from.bytes = (uint64_t)work->dispatch_count * TIMESTAMP_PAIR_BYTES;
    } else if (work->readback) {
        result->from = (driver_range){work->result.buffer->handle, work->result.offset, work->result.bytes};
    }
    if (work->readback) {
        encoded.result_count = 1;
        result->readback = readback_prepare(device, work->readback, result->from.bytes, error);
        if (!result->readback)
            return false;
    }
    if (!receipts_request(device, &encoded, error))
        return false;
    driver_failure failure;
    if (!device->calls->submit(device->handle, &encoded, &failure))
        return faults_fail(device, &failure, error);
    if (device->submitted++ == device->finished)
        device->progress_time = platform_seconds();
    if (work->readback)
        readback_await(work->readback, device->submitted, result->from.bytes, work->timed);
    return true;
}

// A hung device does not announce itself.
static void check_progress(gnl_device *device) {
    if (platform_seconds() - device->progress_time <= device->timeout)
        return;
    gnl_error fault;
    error_set(&fault, GNL_ERROR_DEVICE,
              "%s is hung: it has finished nothing for %g s; close other programs that use it and start again",
              device->adapter.name, device->timeout);
    device->dead = true;
    faults_record(device, &fault);
}

bool gpu_poll(gnl_device *device, gnl_error *error) {
    if (device->dead)
        return faults_none(device, error);
    uint64_t finished = device->finished;
    driver_failure failure;
    if (!device->calls->poll(device->handle, &finished, &failure)) {
        device->dead = true;
        return faults_fail(device, &failure, error);
    }
    if (finished != device->finished) {
        device->finished = finished;
        device->progress_time = platform_seconds();
        readback_collect(device);
        receipts_check(device);
    } else if (gpu_in_flight(device) > 0) {
        check_progress(device);
    }
    return faults_none(device, error);
}

uint32_t gpu_in_flight(const gnl_device *device) {
    return (uint32_t)(device->submitted - device->finished);
}
