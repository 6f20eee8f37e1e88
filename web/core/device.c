// src/gpu/gpu.h over a browser's WebGPU. A browser reports failures later, so JavaScript catches them, and stops
// calling the module.
#include "device.h"

#include "base/numbers.h"
#include "base/text.h"
#include "gpu/bindings.h"
#include "gpu/limits.h"
#include "host.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert(sizeof(gpu_dispatch) == 2 * sizeof(void *) + 8, "gpu.ts reads a dispatch as four words");

struct gnl_device {
    gnl_adapter adapter;
    gpu_caps caps;
    gnl_logger log;
    uint64_t allocated_bytes, submitted, finished;
    gpu_pipeline *pipelines; // a list
};

struct gpu_buffer {
    uint64_t bytes;
};

struct gpu_readback {
    size_t bytes;
    uint64_t submit; // the number of the one that fills it; 0 before the first
    bool copied;
    _Alignas(8) uint8_t data[];
};

struct gpu_pipeline {
    gpu_pipeline *next;
    uint32_t binding_count, writable;
    uint64_t hash;
    char name[64];
    char source[];
};

static void *allocate(size_t bytes, gnl_error *error) {
    void *memory = calloc(1, bytes);
    if (!memory)
        (void)FAIL_MEMORY(error);
    return memory;
}

static void write_notice(void *user, gnl_log_level level, const char *message) {
    (void)user;
    if (level == GNL_LOG_WARNING)
        host_notice(message);
}

gnl_device *device_create(const gnl_adapter *adapter, gpu_matrices matrices, const char *limits, gnl_error *error) {
    gnl_adapter lowered = *adapter;
    gnl_device *device = limits_lower(&lowered.features, limits, error) ? allocate(sizeof *device, error) : NULL;
    if (!device)
        return NULL;
    device->adapter = lowered;
    device->caps = limits_to_caps(lowered.id.type, &lowered.features);
    device->caps.subgroups_need_enable = true;
    if (lowered.features.subgroup_matrices)
        device->caps.matrices = matrices;
    device->log.write = write_notice;
    return device;
}

void gnl_device_close(gnl_device *device) {
    while (device && device->pipelines) {
        gpu_pipeline *pipeline = device->pipelines;
        device->pipelines = pipeline->next;
        host_release(pipeline);
        free(pipeline);
    }
    free(device);
}

const char *gnl_device_name(const gnl_device *device) {
    return device->adapter.name;
}

const gpu_caps *gpu_capabilities(const gnl_device *device) {
    return &device->caps;
}

const gnl_logger *gpu_logger(const gnl_device *device) {
    return &device->log;
}

uint64_t gnl_device_used_bytes(const gnl_device *device) {
    return device->allocated_bytes;
}

// `struct_bytes` of host memory stand for the buffer.
static void *create_buffer(gnl_device *device, size_t struct_bytes, uint64_t bytes, bool readback, gnl_error *error) {
    if (bytes > device->caps.max_buffer_bytes) {
        error_set(error, GNL_ERROR_MEMORY,
                  "a buffer of %.0f bytes is past this device's maxBufferSize of %.0f; use a smaller model, context "
                  "or batch",
                  (double)bytes, (double)device->caps.max_buffer_bytes);
        return NULL;
    }
    void *object = allocate(struct_bytes, error);
    if (object) {
        host_create_buffer(object, (double)bytes, readback);
        device->allocated_bytes += bytes;
    }
    return object;
}

gpu_buffer *gpu_buffer_create(gnl_device *device, uint64_t bytes, gnl_error *error) {
    bytes = ROUND_UP(bytes, 4);
    gpu_buffer *buffer = create_buffer(device, sizeof *buffer, bytes, false, error);
    if (buffer)
        buffer->bytes = bytes;
    return buffer;
}

void gpu_buffer_free(gnl_device *device, gpu_buffer *buffer) {
    if (!buffer)
        return;
    device->allocated_bytes -= buffer->bytes;
    host_release(buffer);
    free(buffer);
}

bool gpu_write(gnl_device *device, gpu_range to, const void *data, gnl_error *error) {
    (void)device;
    if (to.offset % 4 || to.bytes % 4 || to.offset > to.buffer->bytes || to.bytes > to.buffer->bytes - to.offset)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a write to the GPU is unaligned or outside its buffer");
    host_write(to.buffer, (double)to.offset, data, (size_t)to.bytes);
    return true;
}

gpu_pipeline *gpu_pipeline_get(gnl_device *device, const gpu_shader *shader, gnl_error *error) {
    span source = span_of(shader->source);
    uint64_t hash = span_hash(source);
    for (gpu_pipeline *known = device->pipelines; known; known = known->next)
        if (known->hash == hash && known->binding_count == shader->binding_count &&
            known->writable == shader->writable && span_is(source, known->source))
            return known;
    gpu_pipeline *pipeline = allocate(sizeof *pipeline + source.length + 1, error);
    if (!pipeline)
        return NULL;
    *pipeline = (gpu_pipeline){
        .next = device->pipelines, .binding_count = shader->binding_count, .writable = shader->writable, .hash = hash};
    snprintf(pipeline->name, sizeof pipeline->name, "%s", shader->name ? shader->name : "unnamed");
    memcpy(pipeline->source, source.data, source.length + 1);
    host_create_pipeline(pipeline, pipeline->name, pipeline->source, shader->binding_count, shader->writable);
    device->pipelines = pipeline;
    return pipeline;
}

gpu_bindings *gpu_bindings_create(gnl_device *device, gpu_pipeline *pipeline, const gpu_range *ranges,
                                  gnl_error *error) {
    gpu_shader shader = {
        .name = pipeline->name, .binding_count = pipeline->binding_count, .writable = pipeline->writable};
    gpu_bindings *bindings = bindings_allowed(&device->caps, &shader, ranges, error) ? allocate(1, error) : NULL;
    if (!bindings)
        return NULL;
    double numbers[GPU_MAX_BINDINGS][3];
    for (uint32_t i = 0; i < shader.binding_count; i++) {
        numbers[i][0] = (double)(uintptr_t)ranges[i].buffer;
        numbers[i][1] = (double)ranges[i].offset;
        numbers[i][2] = (double)ranges[i].bytes;
    }
    host_create_bindings(bindings, pipeline, numbers[0], shader.binding_count);
    return bindings;
}

void gpu_bindings_free(gnl_device *device, gpu_bindings *bindings) {
    (void)device;
    host_release(bindings);
    free(bindings);
}

gpu_readback *gpu_readback_create(gnl_device *device, uint64_t bytes, gnl_error *error) {
    bytes = ROUND_UP(bytes, 4);
    if (bytes > SIZE_MAX / 2) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    gpu_readback *readback = create_buffer(device, sizeof *readback + (size_t)bytes, bytes, true, error);
    if (readback)
        readback->bytes = (size_t)bytes;
    return readback;
}

void gpu_readback_free(gnl_device *device, gpu_readback *readback) {
    if (!readback)
        return;
    device->allocated_bytes -= readback->bytes;
    host_release(readback);
    free(readback);
}

const void *gpu_readback_data(gnl_device *device, gpu_readback *readback) {
    if (readback->submit == 0 || readback->submit > device->finished)
        return NULL;
    if (!readback->copied)
        host_read(readback, readback->data);
    readback->copied = true;
    return readback->data;
}

bool gpu_submit(gnl_device *device, const gpu_work *work, gnl_error *error) {
    gpu_readback *readback = work->readback;
    if (work->timed)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "kernels cannot be timed in a browser");
    if (readback && (readback->submit > device->finished || work->result.bytes > readback->bytes))
        return FAIL(error, GNL_ERROR_ARGUMENT, "a readback is still in flight, or too small for its result");
    host_submit(work->dispatches, work->dispatch_count, readback, work->result.buffer, (double)work->result.offset,
                (size_t)work->result.bytes);
    device->submitted++;
    if (readback) {
        readback->submit = device->submitted;
        readback->copied = false;
    }
    return true;
}

void device_finished(gnl_device *device, uint32_t queue_depth) {
    device->finished++;
    if (device->caps.pace != GPU_CPU)
        device->caps.queue_depth = queue_depth;
}

bool gpu_poll(gnl_device *device, gnl_error *error) {
    (void)device, (void)error;
    return true;
}

uint32_t gpu_in_flight(const gnl_device *device) {
    return (uint32_t)(device->submitted - device->finished);
}
