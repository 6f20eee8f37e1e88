// Compiled shaders and their bindings.
#include "gpu/bindings.h"
#include "gpu/native/device.h"

#include <stdio.h>
#include <stdlib.h>

static void compile(task *compiling) {
    gpu_pipeline *pipeline = (gpu_pipeline *)compiling;
    const gnl_device *device = pipeline->owner;
    const char *source = pipeline->receipt ? pipeline->with_loop_check.data : pipeline->source;
    pipeline->handle =
        device->calls->compile(device->handle, pipeline->layout, source, pipeline->checked, pipeline->failure);
}

static bool has_compiled(gnl_device *device, gpu_pipeline *pipeline, gnl_error *error) {
    driver_failure *failure = pipeline->failure;
    if (!pipeline->handle)
        return faults_survived(device, failure, error) &&
               FAIL(error, failure->kind == DRIVER_NO_MEMORY ? GNL_ERROR_MEMORY : GNL_ERROR_DEVICE,
                    "the shader %s does not compile on %s: %s", pipeline->name, device->adapter.name,
                    faults_words(failure));
    free(failure);
    pipeline->failure = NULL;
    return true;
}

static bool begin_compiling(gnl_device *device, const gpu_shader *shader, gpu_pipeline *pipeline, gnl_error *error) {
    uint32_t count = shader->binding_count, writable = shader->writable;
    pipeline->receipt = receipts_binding(device);
    if (pipeline->receipt) {
        writable |= 1U << count++;
        receipts_add_loop_check(shader, &pipeline->with_loop_check);
    }
    pipeline->failure = malloc(sizeof *pipeline->failure);
    if (!pipeline->failure || pipeline->with_loop_check.failed)
        return FAIL_MEMORY(error);
    pipeline->layout = device->calls->create_layout(device->handle, count, writable, pipeline->failure);
    if (pipeline->layout && shader->deferred && device->compilers) {
        task_start(device->compilers, &pipeline->compiling);
        return true;
    }
    if (pipeline->layout)
        compile(&pipeline->compiling);
    return has_compiled(device, pipeline, error);
}

bool pipelines_await(gnl_device *device, gpu_pipeline *pipeline, gnl_error *error) {
    if (!pipeline->failure)
        return true;
    task_wait(device->compilers, &pipeline->compiling);
    gnl_error fault;
    if (!has_compiled(device, pipeline, &fault))
        faults_record(device, &fault);
    return faults_none(device, error);
}

static void pipeline_free(gnl_device *device, gpu_pipeline *pipeline) {
    if (pipeline->handle)
        device->calls->free_pipeline(pipeline->handle);
    if (pipeline->layout)
        device->calls->free_layout(pipeline->layout);
    text_free(&pipeline->with_loop_check);
    free(pipeline->failure);
    free(pipeline);
}

gpu_pipeline *gpu_pipeline_get(gnl_device *device, const gpu_shader *shader, gnl_error *error) {
    if (!faults_none(device, error))
        return NULL;
    span source = span_of(shader->source);
    uint64_t hash = span_hash(source);
    bool checked = !shader->trusted || !device->adapter.features.unchecked_kernels;
    for (gpu_pipeline *known = device->pipelines; known; known = known->next)
        if (known->hash == hash && known->binding_count == shader->binding_count &&
            known->writable == shader->writable && known->checked == checked && span_is(source, known->source))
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
                               .owner = device,
                               .next = device->pipelines,
                               .binding_count = shader->binding_count,
                               .writable = shader->writable,
                               .checked = checked,
                               .hash = hash};
    snprintf(pipeline->name, sizeof pipeline->name, "%s", name);
    memcpy(pipeline->source, source.data, source.length + 1);
    if (!begin_compiling(device, shader, pipeline, error)) {
        pipeline_free(device, pipeline);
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
        pipeline_free(device, pipeline);
    }
}

gpu_bindings *gpu_bindings_create(gnl_device *device, gpu_pipeline *pipeline, const gpu_range *ranges,
                                  gnl_error *error) {
    gpu_shader shader = {pipeline->name, pipeline->source, pipeline->binding_count, .writable = pipeline->writable};
    if (!faults_none(device, error) || !bindings_allowed(&device->caps, &shader, ranges, error))
        return NULL;
    driver_range entries[DRIVER_MAX_BINDINGS];
    for (uint32_t i = 0; i < pipeline->binding_count; i++) {
        if (!buffers_range_valid(ranges[i])) {
            error_set(error, GNL_ERROR_ARGUMENT, "binding %u of %s lies outside its buffer", (unsigned)i, shader.name);
            return NULL;
        }
        entries[i] = (driver_range){ranges[i].buffer->handle, ranges[i].offset, ranges[i].bytes};
    }
    uint32_t count = pipeline->binding_count;
    if (pipeline->receipt)
        entries[count++] = *pipeline->receipt;
    driver_failure failure;
    driver_bindings *bindings =
        device->calls->create_bindings(device->handle, pipeline->layout, entries, count, &failure);
    if (!bindings)
        faults_fail(device, &failure, error);
    return (gpu_bindings *)bindings;
}

void gpu_bindings_free(gnl_device *device, gpu_bindings *bindings) {
    if (bindings)
        device->calls->free_bindings((driver_bindings *)bindings);
}
