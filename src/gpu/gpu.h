// The narrow interface to WebGPU. Nothing here blocks: callers submit work, then poll.
//
// A failure of the device itself (lost, hung, invalid work) is sticky, and every later call reports it.
// A failed allocation is not: the caller may try a smaller one.
#pragma once

#include "gpu/knobs.h"
#include "gunnel/device.h"

enum {
    GPU_BINDING_ALIGNMENT = 256, // what browsers demand, so it is used everywhere
    GPU_MAX_BINDINGS = 16,
};

typedef enum gpu_class { GPU_DISCRETE, GPU_INTEGRATED, GPU_VIRTUAL, GPU_CPU } gpu_class;

// How WGSL spells them: chromium_experimental_subgroup_matrix, or wgpu_cooperative_matrix.
typedef enum matrices_dialect { MATRICES_DAWN, MATRICES_WGPU } matrices_dialect;

// Subgroup matrices: a subgroup multiplies `m` by `k` f16 values with `k` by `n`, and sums in f32.
typedef struct gpu_matrices {
    uint32_t m, n, k;
    uint32_t fewest_lanes, most_lanes; // of a subgroup
    matrices_dialect dialect;
    bool half_sums; // it can also sum in f16
} gpu_matrices;

// What the opened device may use, after `limits`. Every kernel choice is made from this alone.
typedef struct gpu_caps {
    gpu_class kind; // whose kernels and plans to use
    gpu_class pace; // what the device really is, for pacing and timeouts; differs only under kernels=gpu
    bool f16, subgroups, timestamps;
    bool packed_dot; // kernels use dot4I8Packed and pack4xI8; follows from the next two and a knob
    bool offered_dot, emulated_dot;
    bool subgroups_need_enable; // shaders must say `enable subgroups;`
    gpu_matrices matrices;      // zero without them
    uint64_t max_buffer_bytes, max_binding_bytes;
    uint64_t max_total_bytes; // of all buffers; 0 when the device itself refuses what does not fit
    uint32_t max_bindings;    // storage buffers per shader, at most GPU_MAX_BINDINGS
    uint32_t max_workgroup_bytes;
    uint32_t max_threads; // per one-dimensional workgroup
    uint32_t max_groups;  // per dimension of a dispatch
    uint32_t queue_depth; // submits to keep in flight; a browser's device adjusts it as it runs
    gpu_tuning tuning;
} gpu_caps;

// CPU adapters may offer subgroup matrices too, but are faster without.
static inline bool gpu_uses_tensor_cores(const gpu_caps *caps) {
    return caps->matrices.m && caps->kind != GPU_CPU;
}

static inline uint32_t gpu_tuned(const gpu_caps *caps, gpu_knob knob) {
    return gpu_knobs[knob].candidates[caps->tuning.choices[knob]];
}

// Sets a knob to one of its candidates.
static inline void gpu_choose(gpu_caps *caps, gpu_knob knob, uint32_t choice) {
    caps->tuning.choices[knob] = (uint8_t)choice;
    if (knob == KNOB_INPUT_BITS) {
        uint32_t bits = gpu_tuned(caps, knob);
        caps->packed_dot = caps->offered_dot && (bits ? bits == 8 : !caps->emulated_dot);
    }
}

typedef struct gpu_buffer gpu_buffer;
typedef struct gpu_pipeline gpu_pipeline;
typedef struct gpu_bindings gpu_bindings;
typedef struct gpu_readback gpu_readback;

typedef struct gpu_range {
    gpu_buffer *buffer;
    uint64_t offset, bytes;
} gpu_range;

const gpu_caps *gpu_capabilities(const gnl_device *device);
const gnl_logger *gpu_logger(const gnl_device *device);

// Zero-filled storage. Fails with GNL_ERROR_MEMORY when the device has no room.
gpu_buffer *gpu_buffer_create(gnl_device *device, uint64_t bytes, gnl_error *error);
// Work already submitted may still use the buffer. All gpu_*_free accept NULL.
void gpu_buffer_free(gnl_device *device, gpu_buffer *buffer);
// Copies `data` now; takes effect before the next submit. Offset and size are multiples of 4.
bool gpu_write(gnl_device *device, gpu_range to, const void *data, gnl_error *error);

// A compute shader with the entry point `main`, and storage buffers 0 to binding_count - 1 in group 0.
typedef struct gpu_shader {
    const char *name, *source;
    uint32_t binding_count;
    uint32_t writable; // bit i: binding i is read_write
    bool deferred;     // it may compile in the background; a failure is then the device's, at a later submit
    bool trusted;      // gunnel's own, which stays in bounds, ends, and divides by no zero: it may run unchecked
} gpu_shader;

// Cached by source, and owned by the device.
gpu_pipeline *gpu_pipeline_get(gnl_device *device, const gpu_shader *shader, gnl_error *error);

// One range per binding of the pipeline. Refuses what a browser would: see docs/architecture.md.
gpu_bindings *gpu_bindings_create(gnl_device *device, gpu_pipeline *pipeline, const gpu_range *ranges,
                                  gnl_error *error);
void gpu_bindings_free(gnl_device *device, gpu_bindings *bindings);

// Host-readable memory that a submit fills.
gpu_readback *gpu_readback_create(gnl_device *device, uint64_t bytes, gnl_error *error);
// Safe while its submit is still running.
void gpu_readback_free(gnl_device *device, gpu_readback *readback);
// NULL until a poll has seen the bytes arrive. They stay valid until the readback is submitted again.
const void *gpu_readback_data(gnl_device *device, gpu_readback *readback);

typedef struct gpu_dispatch {
    gpu_pipeline *pipeline;
    gpu_bindings *bindings;
    uint32_t groups[2];
} gpu_dispatch;

typedef struct gpu_work {
    const gpu_dispatch *dispatches; // none still flushes earlier writes
    size_t dispatch_count;
    gpu_readback *readback; // optional, and not in flight; receives `result` after the dispatches
    gpu_range result;
    // Needs caps.timestamps. The readback receives, in place of `result`, a uint64_t pair per dispatch: its start
    // and end in nanoseconds. At most GPU_MAX_TIMED dispatches.
    bool timed;
} gpu_work;

enum { GPU_MAX_TIMED = 2048 };

bool gpu_submit(gnl_device *device, const gpu_work *work, gnl_error *error);
// Takes note of finished work. Fails when the device is lost, or has finished nothing for too long.
bool gpu_poll(gnl_device *device, gnl_error *error);
// Submits not yet seen to finish. They finish in order, and a submit's readback has arrived by then.
uint32_t gpu_in_flight(const gnl_device *device);
