// Buffers, pipelines and bindings, and the driver's table.
#include "gpu/webgpu/device.h"

static void stop(driver_instance *instance) {
    wgpuInstanceRelease((WGPUInstance)instance);
}

static void free_adapter(driver_adapter *adapter) {
    wgpuAdapterRelease((WGPUAdapter)adapter);
}

static void unknown_budget(driver_device *device, driver_budget *budget) {
    (void)device, (void)budget;
}

static double tick(driver_device *device) {
    return wgpuQueueGetTimestampPeriod(device->queue);
}

// Not destroyed: wgpu-native aborts on a submit whose bindings name a destroyed buffer.
static void free_buffer(driver_buffer *buffer) {
    wgpuBufferRelease((WGPUBuffer)buffer);
}

static driver_buffer *create_buffer(driver_device *device, uint64_t bytes, bool readback, driver_failure *failure) {
    WGPUBufferUsage usage = readback ? WGPUBufferUsage_MapRead : WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc;
    webgpu_try(device, failure);
    WGPUBuffer buffer = wgpuDeviceCreateBuffer(
        device->handle, &(WGPUBufferDescriptor){.size = bytes, .usage = usage | WGPUBufferUsage_CopyDst});
    if (webgpu_catch(device, failure))
        return (driver_buffer *)buffer;
    wgpuBufferRelease(buffer);
    return NULL;
}

static bool write_buffer(driver_device *device, const driver_range *to, const void *data, driver_failure *failure) {
    webgpu_try(device, failure);
    wgpuQueueWriteBuffer(device->queue, (WGPUBuffer)to->buffer, to->offset, data, (size_t)to->bytes);
    return webgpu_catch(device, failure);
}

static const void *read_buffer(driver_device *device, driver_buffer *readback, uint64_t bytes,
                               driver_failure *failure) {
    if (device->adopted)
        webgpu_probe(device);
    // A lost device's buffers may be gone, and asking for the range would abort.
    return webgpu_alive(device, failure) ? wgpuBufferGetConstMappedRange((WGPUBuffer)readback, 0, (size_t)bytes) : NULL;
}

static bool unmap(driver_device *device, driver_buffer *readback, driver_failure *failure) {
    webgpu_try(device, failure);
    wgpuBufferUnmap((WGPUBuffer)readback);
    return webgpu_catch(device, failure);
}

static void free_layout(driver_layout *layout) {
    wgpuBindGroupLayoutRelease((WGPUBindGroupLayout)layout);
}

static driver_layout *create_layout(driver_device *device, uint32_t count, uint32_t writable, driver_failure *failure) {
    WGPUBindGroupLayoutEntry entries[DRIVER_MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (WGPUBindGroupLayoutEntry){
            .binding = i,
            .visibility = WGPUShaderStage_Compute,
            .buffer.type = writable >> i & 1 ? WGPUBufferBindingType_Storage : WGPUBufferBindingType_ReadOnlyStorage,
        };
    webgpu_try(device, failure);
    WGPUBindGroupLayout layout = wgpuDeviceCreateBindGroupLayout(
        device->handle, &(WGPUBindGroupLayoutDescriptor){.entryCount = count, .entries = entries});
    if (webgpu_catch(device, failure))
        return (driver_layout *)layout;
    wgpuBindGroupLayoutRelease(layout);
    return NULL;
}

static void free_pipeline(driver_pipeline *pipeline) {
    wgpuComputePipelineRelease((WGPUComputePipeline)pipeline);
}

static driver_pipeline *compile(driver_device *device, driver_layout *layout, const char *wgsl, bool checked,
                                driver_failure *failure) {
    (void)checked; // webgpu.h always checks
    webgpu_try(device, failure);
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL, .code = view_of(wgsl)};
    WGPUShaderModule module =
        wgpuDeviceCreateShaderModule(device->handle, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain});
    WGPUBindGroupLayout group = (WGPUBindGroupLayout)layout;
    WGPUPipelineLayout groups = wgpuDeviceCreatePipelineLayout(
        device->handle, &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1, .bindGroupLayouts = &group});
    WGPUComputePipeline pipeline = wgpuDeviceCreateComputePipeline(
        device->handle, &(WGPUComputePipelineDescriptor){.layout = groups,
                                                         .compute = {.module = module, .entryPoint = view_of("main")}});
    wgpuPipelineLayoutRelease(groups);
    wgpuShaderModuleRelease(module);
    if (webgpu_catch(device, failure))
        return (driver_pipeline *)pipeline;
    wgpuComputePipelineRelease(pipeline);
    return NULL;
}

static void free_bindings(driver_bindings *bindings) {
    wgpuBindGroupRelease((WGPUBindGroup)bindings);
}

static driver_bindings *create_bindings(driver_device *device, driver_layout *layout, const driver_range *ranges,
                                        uint32_t count, driver_failure *failure) {
    WGPUBindGroupEntry entries[DRIVER_MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (WGPUBindGroupEntry){
            .binding = i, .buffer = (WGPUBuffer)ranges[i].buffer, .offset = ranges[i].offset, .size = ranges[i].bytes};
    webgpu_try(device, failure);
    WGPUBindGroup bindings = wgpuDeviceCreateBindGroup(
        device->handle,
        &(WGPUBindGroupDescriptor){.layout = (WGPUBindGroupLayout)layout, .entryCount = count, .entries = entries});
    if (webgpu_catch(device, failure))
        return (driver_bindings *)bindings;
    wgpuBindGroupRelease(bindings);
    return NULL;
}

const driver webgpu_driver = {
    .start = webgpu_start,
    .stop = stop,
    .list = webgpu_list,
    .describe = webgpu_describe,
    .free_adapter = free_adapter,
    .open = webgpu_open,
    .close = webgpu_close,
    .budget = unknown_budget,
    .tick = tick,
    .create_buffer = create_buffer,
    .free_buffer = free_buffer,
    .write = write_buffer,
    .read = read_buffer,
    .unmap = unmap,
    .create_layout = create_layout,
    .free_layout = free_layout,
    .compile = compile,
    .free_pipeline = free_pipeline,
    .create_bindings = create_bindings,
    .free_bindings = free_bindings,
    .submit = webgpu_submit,
    .poll = webgpu_poll,
};

// ---- The program's buffers ----

static bool can_bind(driver_device *device, driver_buffer *buffer, driver_failure *failure) {
    driver_layout *layout = create_layout(device, 1, 1, failure);
    if (!layout)
        return false;
    driver_bindings *bindings = create_bindings(device, layout, &(driver_range){buffer, 0, 4}, 1, failure);
    free_layout(layout);
    if (!bindings)
        return false;
    free_bindings(bindings);
    return true;
}

static uint64_t hold(driver_buffer *buffer) {
    wgpuBufferAddRef((WGPUBuffer)buffer);
    return wgpuBufferGetSize((WGPUBuffer)buffer);
}

static bool allows_copy(driver_buffer *buffer, bool writing) {
    return wgpuBufferGetUsage((WGPUBuffer)buffer) & (writing ? WGPUBufferUsage_CopyDst : WGPUBufferUsage_CopySrc);
}

const driver_sharing webgpu_sharing = {
    .calls = &webgpu_driver, .adopt = webgpu_adopt, .check = can_bind, .hold = hold, .allows_copy = allows_copy};
