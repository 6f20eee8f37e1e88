#include "dawn/paper_gpu.h"

#include "base/error.h"

#include <stdlib.h>

static void *allocate(uint64_t bytes, gnl_error *error) {
    void *memory = calloc(1, (size_t)bytes);
    if (!memory)
        (void)FAIL_MEMORY(error);
    return memory;
}

const char *gnl_device_name(const gnl_device *device) {
    (void)device;
    return "a GPU on paper";
}

const gpu_caps *gpu_capabilities(const gnl_device *device) {
    return &device->caps;
}

const gnl_logger *gpu_logger(const gnl_device *device) {
    return &device->log;
}

gpu_buffer *gpu_buffer_create(gnl_device *device, uint64_t bytes, gnl_error *error) {
    if (bytes <= device->caps.max_buffer_bytes)
        return allocate(1, error);
    error_set(error, GNL_ERROR_MEMORY, "a buffer is past maxBufferSize");
    return NULL;
}

void gpu_buffer_free(gnl_device *device, gpu_buffer *buffer) {
    (void)device;
    free(buffer);
}

bool gpu_write(gnl_device *device, gpu_range to, const void *data, gnl_error *error) {
    (void)device, (void)to, (void)data, (void)error;
    return true;
}

gpu_pipeline *gpu_pipeline_get(gnl_device *device, const gpu_shader *shader, gnl_error *error) {
    (void)error;
    device->on_shader(device->user, shader);
    return (gpu_pipeline *)device;
}

gpu_bindings *gpu_bindings_create(gnl_device *device, gpu_pipeline *pipeline, const gpu_range *ranges,
                                  gnl_error *error) {
    (void)pipeline, (void)ranges, (void)error;
    return (gpu_bindings *)device;
}

void gpu_bindings_free(gnl_device *device, gpu_bindings *bindings) {
    (void)device, (void)bindings;
}

gpu_readback *gpu_readback_create(gnl_device *device, uint64_t bytes, gnl_error *error) {
    (void)device;
    return allocate(bytes, error);
}

void gpu_readback_free(gnl_device *device, gpu_readback *readback) {
    (void)device;
    free(readback);
}

const void *gpu_readback_data(gnl_device *device, gpu_readback *readback) {
    (void)device;
    return readback;
}

bool gpu_submit(gnl_device *device, const gpu_work *work, gnl_error *error) {
    (void)device, (void)work, (void)error;
    return true;
}

bool gpu_poll(gnl_device *device, gnl_error *error) {
    (void)device, (void)error;
    return true;
}

uint32_t gpu_in_flight(const gnl_device *device) {
    (void)device;
    return 0;
}
