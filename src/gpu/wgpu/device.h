// What the files of the wgpu-native implementation share.
#pragma once

#include "base/text.h"
#include "gpu/gpu.h"
#include "platform/tasks.h"

#include <wgpu.h>

#define FEATURE_SUBGROUPS ((WGPUFeatureName)WGPUNativeFeature_Subgroup)

struct gnl_device {
    WGPUInstance instance;
    WGPUDevice handle;
    WGPUQueue queue;
    bool adopted;   // its callbacks are the program's, so errors are caught by scopes alone
    size_t holders; // beside the one who opened it
    gnl_adapter adapter;
    gpu_caps caps;
    gnl_logger log;
    void (*on_shader)(void *user, const char *name, const char *wgsl);
    void *on_shader_user;

    gnl_error fault; // the first failure of the device
    bool dead;       // lost or hung: releasing it would abort or block

    uint64_t allocated_bytes;
    gpu_pipeline *pipelines; // a list
    task_pool *compilers;    // NULL where shaders must compile on the caller's thread
    WGPUQuerySet timestamps; // this and the next are made by the first timed submit
    WGPUBuffer resolved_timestamps;

    uint64_t submitted, finished;
    double timeout;       // seconds
    double progress_time; // when a submit last finished, or the idle queue was given work
    double probe_time;    // when the device was last seen to be alive
};

struct gpu_buffer {
    WGPUBuffer handle;
    uint64_t bytes;
    uint64_t flushed_by; // the number of the submit that carries its latest write
    bool foreign;        // the program's own, and so not counted as allocated
    bool may_be_mapped;  // a foreign one, until its first use
};

struct gpu_pipeline {
    task compiling;
    bool awaited;      // that task has ended well
    gnl_error failure; // of that task
    WGPUDevice owner;
    gpu_pipeline *next;
    WGPUComputePipeline handle;
    WGPUBindGroupLayout layout;
    uint32_t binding_count, writable;
    uint64_t hash;
    char name[64];
    char source[];
};

struct gpu_bindings {
    WGPUBindGroup handle;
};

static inline WGPUStringView view_of(const char *string) {
    return (WGPUStringView){string, strlen(string)};
}

static inline span view_span(WGPUStringView view) {
    if (!view.data)
        return span_of("");
    return view.length == WGPU_STRLEN ? span_of(view.data) : (span){view.data, view.length};
}

// ---- faults.c ----

// Sets the callbacks without which wgpu-native aborts on any error.
void faults_watch(gnl_device *device, WGPUDeviceDescriptor *descriptor);
// False, with the device's first failure, once it has had one.
bool faults_none(const gnl_device *device, gnl_error *error);
// Keeps the first failure only.
void faults_record(gnl_device *device, gnl_status status, const char *cause, span detail);
// Records the loss of the device, which wgpu-native otherwise reports only to a later call.
void faults_probe(gnl_device *device);

// Around calls whose failure leaves the device usable. False, with wgpu's words in `caught`, when one failed.
void faults_try(gnl_device *device);
bool faults_catch(gnl_device *device, gnl_error *caught);
// Around calls whose failure is the device's. They cost nothing unless the device is adopted.
void faults_guard(gnl_device *device);
bool faults_unguard(gnl_device *device, gnl_error *error);

// ---- buffers.c ----

// NULL, with GNL_ERROR_MEMORY, when there is no room.
WGPUBuffer buffers_allocate(gnl_device *device, uint64_t bytes, WGPUBufferUsage usage, gnl_error *error);
// Whether the range lies within its buffer, in whole words.
bool buffers_range_valid(gpu_range range);

// ---- readback.c ----

// Checks that the readback can take `bytes`, gives up its last contents, and returns the buffer to copy into.
WGPUBuffer readback_prepare(gpu_readback *readback, uint64_t bytes, gnl_error *error);
// After the submit. `tick` is the nanoseconds per timestamp tick, or 0 for plain bytes.
void readback_request(gpu_readback *readback, uint64_t bytes, double tick);

// ---- pipelines.c ----

// Waits until the pipeline has compiled.
bool pipelines_await(gnl_device *device, gpu_pipeline *pipeline, gnl_error *error);
void pipelines_free(gnl_device *device);
