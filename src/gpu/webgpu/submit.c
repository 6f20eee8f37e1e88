// Submitting work and noticing that it has finished.
#include "gpu/webgpu/device.h"
#include "platform/platform.h"

static const double probe_interval = 0.25; // seconds without progress between checks for a lost device

static void encode_pass(WGPUCommandEncoder encoder, const driver_dispatch *dispatches, size_t count,
                        const WGPUComputePassTimestampWrites *timestamps) {
    WGPUComputePassEncoder pass =
        wgpuCommandEncoderBeginComputePass(encoder, &(WGPUComputePassDescriptor){.timestampWrites = timestamps});
    for (const driver_dispatch *dispatch = dispatches; dispatch < dispatches + count; dispatch++) {
        wgpuComputePassEncoderSetPipeline(pass, (WGPUComputePipeline)dispatch->pipeline); // wgpu drops a repeat
        wgpuComputePassEncoderSetBindGroup(pass, 0, (WGPUBindGroup)dispatch->bindings, 0, NULL);
        wgpuComputePassEncoderDispatchWorkgroups(pass, dispatch->groups[0], dispatch->groups[1], 1);
    }
    wgpuComputePassEncoderEnd(pass);
    wgpuComputePassEncoderRelease(pass);
}

// WebGPU takes timestamps only at the ends of a pass, so each dispatch gets its own.
static void encode_timed(driver_device *device, WGPUCommandEncoder encoder, const driver_work *work) {
    if (!device->timestamps) {
        WGPUQuerySetDescriptor queries = {.type = WGPUQueryType_Timestamp, .count = work->timestamp_capacity};
        WGPUBufferDescriptor resolved = {.size = queries.count * sizeof(uint64_t),
                                         .usage = WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc};
        device->timestamps = wgpuDeviceCreateQuerySet(device->handle, &queries);
        device->resolved_timestamps = wgpuDeviceCreateBuffer(device->handle, &resolved);
    }
    uint32_t count = (uint32_t)work->dispatch_count;
    for (uint32_t i = 0; i < count; i++)
        encode_pass(encoder, &work->dispatches[i], 1,
                    &(WGPUComputePassTimestampWrites){device->timestamps, 2 * i, 2 * i + 1});
    wgpuCommandEncoderResolveQuerySet(encoder, device->timestamps, 0, 2 * count, device->resolved_timestamps, 0);
}

// Even no work gets an encoder: making one reveals a lost device, where submitting would abort.
static WGPUCommandBuffer encode(driver_device *device, const driver_work *work) {
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(device->handle, NULL);
    if (work->timestamp_capacity)
        encode_timed(device, encoder, work);
    else if (work->dispatch_count > 0)
        encode_pass(encoder, work->dispatches, work->dispatch_count, NULL);
    for (const driver_result *r = work->results; r < work->results + work->result_count; r++) {
        WGPUBuffer from = r->from.buffer ? (WGPUBuffer)r->from.buffer : device->resolved_timestamps;
        wgpuCommandEncoderCopyBufferToBuffer(encoder, from, r->from.offset, (WGPUBuffer)r->readback, 0, r->from.bytes);
    }
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuCommandEncoderRelease(encoder);
    return commands;
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *device, void *unused) {
    (void)message, (void)unused;
    if (status != WGPUMapAsyncStatus_Success)
        ((driver_device *)device)->lost = true;
}

static void on_finished(WGPUQueueWorkDoneStatus status, void *device, void *unused) {
    (void)status, (void)unused;
    ((driver_device *)device)->finished++;
}

bool webgpu_submit(driver_device *device, const driver_work *work, driver_failure *failure) {
    webgpu_try(device, failure);
    WGPUCommandBuffer commands = encode(device, work);
    bool valid = webgpu_catch(device, failure); // submitting invalid commands would abort
    if (valid)
        wgpuQueueSubmit(device->queue, 1, &commands);
    wgpuCommandBufferRelease(commands);
    if (!valid)
        return false;

    device->submitted++;
    webgpu_try(device, failure);
    WGPUCallbackMode mode = WGPUCallbackMode_AllowProcessEvents;
    for (const driver_result *r = work->results; r < work->results + work->result_count; r++)
        wgpuBufferMapAsync((WGPUBuffer)r->readback, WGPUMapMode_Read, 0, (size_t)r->from.bytes,
                           (WGPUBufferMapCallbackInfo){.mode = mode, .callback = on_mapped, .userdata1 = device});
    wgpuQueueOnSubmittedWorkDone(
        device->queue, (WGPUQueueWorkDoneCallbackInfo){.mode = mode, .callback = on_finished, .userdata1 = device});
    return webgpu_catch(device, failure);
}

bool webgpu_poll(driver_device *device, uint64_t *finished, driver_failure *failure) {
    uint64_t before = device->finished;
    wgpuInstanceProcessEvents(device->instance); // wgpuDevicePoll would abort on a lost device
    // A lost device either finishes nothing, or passes its work off as finished.
    double now = platform_seconds();
    if (device->finished != before || now - device->probe_time > probe_interval) {
        device->probe_time = now;
        webgpu_probe(device);
    }
    *finished = device->finished;
    return webgpu_alive(device, failure);
}
