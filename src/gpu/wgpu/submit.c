// Submitting work and noticing that it has finished: the path that every token takes.
#include "base/numbers.h"
#include "gpu/wgpu/device.h"
#include "platform/platform.h"

#include <stdio.h>

enum { TIMESTAMP_PAIR_BYTES = 2 * sizeof(uint64_t) };

static const double probe_interval = 0.25; // seconds without progress between checks for a lost device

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

static bool prepare_timestamps(gnl_device *device, gnl_error *error) {
    if (device->timestamps)
        return true;
    device->resolved_timestamps = buffers_allocate(device, (uint64_t)GPU_MAX_TIMED * TIMESTAMP_PAIR_BYTES,
                                                   WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc, error);
    if (!device->resolved_timestamps)
        return false;
    faults_guard(device);
    device->timestamps = wgpuDeviceCreateQuerySet(
        device->handle, &(WGPUQuerySetDescriptor){.type = WGPUQueryType_Timestamp, .count = 2 * GPU_MAX_TIMED});
    return faults_unguard(device, error);
}

static void encode_pass(WGPUCommandEncoder encoder, const gpu_dispatch *dispatches, size_t count,
                        const WGPUComputePassTimestampWrites *timestamps) {
    WGPUComputePassEncoder pass =
        wgpuCommandEncoderBeginComputePass(encoder, &(WGPUComputePassDescriptor){.timestampWrites = timestamps});
    for (size_t i = 0; i < count; i++) {
        const gpu_dispatch *dispatch = &dispatches[i];
        if (i == 0 || dispatch->pipeline != dispatches[i - 1].pipeline)
            wgpuComputePassEncoderSetPipeline(pass, dispatch->pipeline->handle);
        wgpuComputePassEncoderSetBindGroup(pass, 0, dispatch->bindings->handle, 0, NULL);
        wgpuComputePassEncoderDispatchWorkgroups(pass, dispatch->groups[0], dispatch->groups[1], 1);
    }
    wgpuComputePassEncoderEnd(pass);
    wgpuComputePassEncoderRelease(pass);
}

// WebGPU takes timestamps only at the ends of a pass, so each dispatch gets its own.
static void encode_timed(const gnl_device *device, WGPUCommandEncoder encoder, const gpu_work *work,
                         WGPUBuffer destination) {
    uint32_t count = (uint32_t)work->dispatch_count;
    for (uint32_t i = 0; i < count; i++)
        encode_pass(encoder, &work->dispatches[i], 1,
                    &(WGPUComputePassTimestampWrites){device->timestamps, 2 * i, 2 * i + 1});
    wgpuCommandEncoderResolveQuerySet(encoder, device->timestamps, 0, 2 * count, device->resolved_timestamps, 0);
    wgpuCommandEncoderCopyBufferToBuffer(encoder, device->resolved_timestamps, 0, destination, 0,
                                         (uint64_t)count * TIMESTAMP_PAIR_BYTES);
}

// Even no work gets an encoder: making one reveals a lost device, where submitting would abort.
static WGPUCommandBuffer encode(const gnl_device *device, const gpu_work *work, WGPUBuffer destination) {
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(device->handle, NULL);
    if (work->timed) {
        encode_timed(device, encoder, work, destination);
    } else {
        if (work->dispatch_count > 0)
            encode_pass(encoder, work->dispatches, work->dispatch_count, NULL);
        if (destination)
            wgpuCommandEncoderCopyBufferToBuffer(encoder, work->result.buffer->handle, work->result.offset, destination,
                                                 0, work->result.bytes);
    }
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuCommandEncoderRelease(encoder);
    return commands;
}

static void on_finished(WGPUQueueWorkDoneStatus status, void *target, void *unused) {
    (void)status, (void)unused;
    gnl_device *device = target;
    device->finished++;
    device->progress_time = platform_seconds();
}

bool gpu_submit(gnl_device *device, const gpu_work *work, gnl_error *error) {
    if (!faults_none(device, error) || !work_allowed(device, work, error))
        return false;
    for (size_t i = 0; i < work->dispatch_count; i++)
        if (!pipelines_await(device, work->dispatches[i].pipeline, error))
            return false;
    if (work->timed && !prepare_timestamps(device, error))
        return false;
    uint64_t result_bytes = work->timed ? (uint64_t)work->dispatch_count * TIMESTAMP_PAIR_BYTES : work->result.bytes;

    faults_guard(device);
    WGPUBuffer destination = work->readback ? readback_prepare(work->readback, result_bytes, error) : NULL;
    if (work->readback && !destination) {
        faults_unguard(device, NULL);
        return false;
    }
    WGPUCommandBuffer commands = encode(device, work, destination);
    bool valid = faults_unguard(device, error); // submitting invalid commands would abort
    if (valid)
        wgpuQueueSubmit(device->queue, 1, &commands);
    wgpuCommandBufferRelease(commands);
    if (!valid)
        return false;

    if (device->submitted++ == device->finished)
        device->progress_time = platform_seconds();
    faults_guard(device);
    if (work->readback)
        readback_request(work->readback, result_bytes, work->timed ? wgpuQueueGetTimestampPeriod(device->queue) : 0);
    wgpuQueueOnSubmittedWorkDone(
        device->queue, (WGPUQueueWorkDoneCallbackInfo){
                           .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_finished, .userdata1 = device});
    return faults_unguard(device, error);
}

// Neither a lost device nor a hung one announces itself.
static void check_progress(gnl_device *device) {
    double now = platform_seconds();
    if (now - MAX(device->progress_time, device->probe_time) > probe_interval) {
        device->probe_time = now;
        faults_probe(device);
    }
    if (!device->dead && now - device->progress_time > device->timeout) {
        char cause[sizeof device->fault.message];
        snprintf(cause, sizeof cause,
                 "%s is hung: it has finished nothing for %g s; close other programs that use it and start again",
                 device->adapter.name, device->timeout);
        device->dead = true;
        faults_record(device, GNL_ERROR_DEVICE, cause, span_of(""));
    }
}

bool gpu_poll(gnl_device *device, gnl_error *error) {
    uint64_t finished = device->finished;
    if (!device->dead)
        wgpuInstanceProcessEvents(device->instance); // wgpuDevicePoll would abort on a lost device
    if (device->finished != finished)
        faults_probe(device); // a lost device may also pass its work off as finished
    if (gpu_in_flight(device) > 0)
        check_progress(device);
    return faults_none(device, error);
}

uint32_t gpu_in_flight(const gnl_device *device) {
    return (uint32_t)(device->submitted - device->finished);
}
