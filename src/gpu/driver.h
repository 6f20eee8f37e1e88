// What a WebGPU implementation does for src/gpu/native. A driver only translates calls: it checks no argument, keeps
// no cache and makes no choice. wgpu/src/interface.rs mirrors these types, field for field.
#pragma once

#include "gunnel/device.h"

typedef struct driver_instance driver_instance;
typedef struct driver_adapter driver_adapter;
typedef struct driver_device driver_device;
typedef struct driver_buffer driver_buffer;
typedef struct driver_layout driver_layout;
typedef struct driver_pipeline driver_pipeline;
typedef struct driver_bindings driver_bindings;

typedef enum driver_fault { DRIVER_REFUSED, DRIVER_NO_MEMORY, DRIVER_LOST } driver_fault;

// Filled by a call that returns false or NULL.
typedef struct driver_failure {
    driver_fault kind;
    char message[4096]; // the implementation's own words, on any number of lines
} driver_failure;

// What an adapter offers, or what a device is asked for.
typedef struct driver_features {
    bool f16, subgroups, timestamps, matrices;
    bool compute_queue; // a wish: a Vulkan queue without graphics, if there is one
    uint32_t max_bindings, max_workgroup_bytes, max_threads, max_threads_x, max_groups;
    uint64_t max_buffer_bytes, max_binding_bytes;
} driver_features;

// A product of subgroup matrices with f16 inputs.
typedef struct driver_matrix {
    uint32_t m, n, k;
    bool half_sums; // else f32
} driver_matrix;

// What the system lets this process use now, what it holds already included. Zero when unknown.
typedef struct driver_budget {
    uint64_t local_bytes; // the card's own memory
    uint64_t total_bytes; // with what it may borrow from the system
} driver_budget;

enum { DRIVER_MAX_MATRICES = 16, DRIVER_MAX_BINDINGS = 32 };

typedef struct driver_report {
    char name[256], driver[256], driver_version[256];
    gnl_device_type type;
    gnl_backend backend;
    uint32_t vendor_id, device_id;
    uint32_t fewest_lanes, most_lanes;
    bool hardware_dot; // dot4I8Packed is an instruction of the GPU, or may be
    driver_features features;
    driver_budget budget;
    uint32_t matrix_count;
    driver_matrix matrices[DRIVER_MAX_MATRICES];
} driver_report;

typedef struct driver_range {
    driver_buffer *buffer;
    uint64_t offset, bytes;
} driver_range;

typedef struct driver_dispatch {
    driver_pipeline *pipeline;
    driver_bindings *bindings;
    uint32_t groups[2];
} driver_dispatch;

// A copy to make after the dispatches. The readback is mapped by the time the submit has finished.
typedef struct driver_result {
    driver_range from; // without a buffer, the timestamps
    driver_buffer *readback;
} driver_result;

typedef struct driver_work {
    const driver_dispatch *dispatches;
    size_t dispatch_count;
    driver_result results[2];
    uint32_t result_count;
    uint32_t timestamp_capacity; // not 0: two timestamps are taken for each dispatch
} driver_work;

typedef struct driver {
    // Vulkan, Metal and Direct3D 12, or else OpenGL. `dxc` is a path or empty. May return NULL.
    driver_instance *(*start)(bool opengl, const char *dxc);
    void (*stop)(driver_instance *instance); // its devices live on
    size_t (*list)(driver_instance *instance, driver_adapter **adapters, size_t capacity);
    void (*describe)(driver_adapter *adapter, driver_report *report); // `report` starts as zeros
    void (*free_adapter)(driver_adapter *adapter);

    driver_device *(*open)(driver_instance *instance, driver_adapter *adapter, const driver_features *wanted,
                           driver_failure *failure);
    // Never waits, whatever has become of the device.
    void (*close)(driver_device *device);
    void (*budget)(driver_device *device, driver_budget *budget); // `budget` starts as zeros
    double (*tick)(driver_device *device);                        // nanoseconds per timestamp

    driver_buffer *(*create_buffer)(driver_device *device, uint64_t bytes, bool readback, driver_failure *failure);
    void (*free_buffer)(driver_buffer *buffer);
    bool (*write)(driver_device *device, const driver_range *to, const void *data, driver_failure *failure);
    // The first bytes of a mapped readback, until `unmap`. Once per submit.
    const void *(*read)(driver_device *device, driver_buffer *readback, uint64_t bytes, driver_failure *failure);
    bool (*unmap)(driver_device *device, driver_buffer *readback, driver_failure *failure);

    // Bit i of `writable`: storage buffer i is read_write.
    driver_layout *(*create_layout)(driver_device *device, uint32_t count, uint32_t writable, driver_failure *failure);
    void (*free_layout)(driver_layout *layout);
    // The only call that other threads make. Without `checked`, the shader may lose its run-time checks.
    driver_pipeline *(*compile)(driver_device *device, driver_layout *layout, const char *wgsl, bool checked,
                                driver_failure *failure);
    void (*free_pipeline)(driver_pipeline *pipeline);
    driver_bindings *(*create_bindings)(driver_device *device, driver_layout *layout, const driver_range *ranges,
                                        uint32_t count, driver_failure *failure);
    void (*free_bindings)(driver_bindings *bindings);

    bool (*submit)(driver_device *device, const driver_work *work, driver_failure *failure);
    // Gives the number of submits that have finished.
    bool (*poll)(driver_device *device, uint64_t *finished, driver_failure *failure);
} driver;

// What a driver adds to work on a device of the program's. Its buffers are the program's WGPUBuffer.
typedef struct driver_sharing {
    const driver *calls;
    // Describes the adapter, if there is one, and gives the device's own features. NULL when memory runs out.
    driver_device *(*adopt)(const gnl_wgpu *given, driver_report *report);
    // Fails unless it is a live storage buffer of the device.
    bool (*check)(driver_device *device, driver_buffer *buffer, driver_failure *failure);
    // Takes a reference, which free_buffer gives up, and returns the size.
    uint64_t (*hold)(driver_buffer *buffer);
    bool (*allows_copy)(driver_buffer *buffer, bool writing);
} driver_sharing;

extern const driver wgpu_driver;   // wgpu/: the wgpu crate
extern const driver webgpu_driver; // webgpu/: wgpu-native's webgpu.h
extern const driver_sharing webgpu_sharing;

// Those of this build. Only tests change them.
extern const driver *driver_for_own_devices;
extern const driver_sharing *driver_for_shared_devices; // may be NULL
