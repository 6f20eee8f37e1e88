// Compiled shaders and their bindings.
#include "gpu/bindings.h"
#include "gpu/wgpu/device.h"

#include <stdio.h>
#include <stdlib.h>

static WGPUBindGroupLayout create_layout(gnl_device *device, const gpu_shader *shader) {
    WGPUBindGroupLayoutEntry entries[GPU_MAX_BINDINGS];
    for (uint32_t i = 0; i < shader->binding_count; i++)
        entries[i] = (WGPUBindGroupLayoutEntry){
            .binding = i,
            .visibility = WGPUShaderStage_Compute,
            .buffer.type =
                shader->writable >> i & 1 ? WGPUBufferBindingType_Storage : WGPUBufferBindingType_ReadOnlyStorage,
        };
    return wgpuDeviceCreateBindGroupLayout(
        device->handle, &(WGPUBindGroupLayoutDescriptor){.entryCount = shader->binding_count, .entries = entries});
}

static void compile(task *compiling) {
    gpu_pipeline *pipeline = (gpu_pipeline *)compiling;
    WGPUDevice owner = pipeline->owner;
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL, .code = view_of(pipeline->source)};
    WGPUShaderModule module =
        wgpuDeviceCreateShaderModule(owner, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain});
    WGPUPipelineLayout layout = wgpuDeviceCreatePipelineLayout(
        owner, &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1, .bindGroupLayouts = &pipeline->layout});
    pipeline->handle = wgpuDeviceCreateComputePipeline(
        owner, &(WGPUComputePipelineDescriptor){.layout = layout,
                                                .compute = {.module = module, .entryPoint = view_of("main")}});
    wgpuPipelineLayoutRelease(layout);
    wgpuShaderModuleRelease(module);
}

static bool has_compiled(gnl_device *device, const gpu_pipeline *pipeline, gnl_error *error) {
    faults_probe(device);
    return faults_none(device, error) &&
           (pipeline->failure.status == GNL_OK ||
            FAIL(error, pipeline->failure.status, "the shader %s does not compile on %s: %s", pipeline->name,
                 device->adapter.name, pipeline->failure.message));
}

static bool begin_compiling(gnl_device *device, const gpu_shader *shader, gpu_pipeline *pipeline, gnl_error *error) {
    bool deferred = shader->deferred && device->compilers;
    faults_try(device);
    pipeline->layout = create_layout(device, shader);
    if (!deferred)
        compile(&pipeline->compiling);
    faults_catch(device, &pipeline->failure);
    if (!has_compiled(device, pipeline, error))
        return false;
    pipeline->awaited = !deferred;
    if (deferred)
        task_start(device->compilers, &pipeline->compiling);
    return true;
}

bool pipelines_await(gnl_device *device, gpu_pipeline *pipeline, gnl_error *error) {
    if (pipeline->awaited)
        return true;
    task_wait(device->compilers, &pipeline->compiling);
    gnl_error failure;
    pipeline->awaited = has_compiled(device, pipeline, &failure);
    if (!pipeline->awaited)
        faults_record(device, failure.status, failure.message, span_of(""));
    return faults_none(device, error);
}

static void pipeline_free(gpu_pipeline *pipeline) {
    if (pipeline->handle)
        wgpuComputePipelineRelease(pipeline->handle);
    wgpuBindGroupLayoutRelease(pipeline->layout);
    free(pipeline);
}

gpu_pipeline *gpu_pipeline_get(gnl_device *device, const gpu_shader *shader, gnl_error *error) {
    if (!faults_none(device, error))
        return NULL;
    span source = span_of(shader->source);
    uint64_t hash = span_hash(source);
    for (gpu_pipeline *known = device->pipelines; known; known = known->next)
        if (known->hash == hash && known->binding_count == shader->binding_count &&
            known->writable == shader->writable && span_is(source, known->source))
            return known;

    const char *name = shader->name ? shader->name : "unnamed";
    if (device->on_shader)
        device->on_shader(device->on_shader_user, name, shader->source);
    if (shader->binding_count > device->caps.max_bindings) {
        error_set(error, GNL_ERROR_LIMIT, "the shader %s needs %u storage buffers, and this device allows %u", name,
                  (unsigned)shader->binding_count, (unsigned)device->caps.max_bindings);
        return NULL;
    }
    gpu_pipeline *pipeline = malloc(sizeof *pipeline + source.length + 1);
    if (!pipeline) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    *pipeline = (gpu_pipeline){.compiling.run = compile,
                               .owner = device->handle,
                               .next = device->pipelines,
                               .binding_count = shader->binding_count,
                               .writable = shader->writable,
                               .hash = hash};
    snprintf(pipeline->name, sizeof pipeline->name, "%s", name);
    memcpy(pipeline->source, source.data, source.length + 1);
    if (!begin_compiling(device, shader, pipeline, error)) {
        pipeline_free(pipeline);
        return NULL;
    }
    device->pipelines = pipeline;
    return pipeline;
}

void pipelines_free(gnl_device *device) {
    task_pool_free(device->compilers);
    device->compilers = NULL;
    while (device->pipelines) {
        gpu_pipeline *pipeline = device->pipelines;
        device->pipelines = pipeline->next;
        pipeline_free(pipeline);
    }
}

gpu_bindings *gpu_bindings_create(gnl_device *device, gpu_pipeline *pipeline, const gpu_range *ranges,
                                  gnl_error *error) {
    gpu_shader shader = {pipeline->name, pipeline->source, pipeline->binding_count, .writable = pipeline->writable};
    if (!faults_none(device, error) || !bindings_allowed(&device->caps, &shader, ranges, error))
        return NULL;
    WGPUBindGroupEntry entries[GPU_MAX_BINDINGS];
    for (uint32_t i = 0; i < pipeline->binding_count; i++) {
        if (!buffers_range_valid(ranges[i])) {
            error_set(error, GNL_ERROR_ARGUMENT, "binding %u of %s lies outside its buffer", (unsigned)i, shader.name);
            return NULL;
        }
        entries[i] = (WGPUBindGroupEntry){
            .binding = i, .buffer = ranges[i].buffer->handle, .offset = ranges[i].offset, .size = ranges[i].bytes};
    }
    gpu_bindings *bindings = malloc(sizeof *bindings);
    if (!bindings) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    faults_guard(device);
    WGPUBindGroupDescriptor descriptor = {
        .layout = pipeline->layout, .entryCount = pipeline->binding_count, .entries = entries};
    bindings->handle = wgpuDeviceCreateBindGroup(device->handle, &descriptor);
    if (faults_unguard(device, error))
        return bindings;
    gpu_bindings_free(device, bindings);
    return NULL;
}

void gpu_bindings_free(gnl_device *device, gpu_bindings *bindings) {
    (void)device;
    if (!bindings)
        return;
    wgpuBindGroupRelease(bindings->handle);
    free(bindings);
}
