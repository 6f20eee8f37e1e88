// Choosing and opening a GPU.
//
// A spec names a device, in any letter case: `default`, `low-power`, `discrete[:N]`, `integrated[:N]`, `virtual[:N]`,
// `cpu[:N]`, a card's index, or part of its name. It may end in a back end: `@vulkan`, `@metal`, `@d3d12` or `@gl`.
#ifndef GUNNEL_DEVICE_H
#define GUNNEL_DEVICE_H

#include "base.h"

// ---- Opening ----

typedef struct gnl_device gnl_device;

// A WebGPU device that the program already has. gunnel keeps to its features and limits, sets no callbacks on it
// and never destroys it. No other thread may use the device or poll its instance while gunnel has work on it.
typedef struct gnl_wgpu {
    struct WGPUDeviceImpl *device;
    struct WGPUInstanceImpl *instance; // the one it came from
    struct WGPUAdapterImpl *adapter;   // optional; gives the name and type, else a discrete GPU is assumed
} gnl_wgpu;

// Zero means the best GPU, with everything it offers.
typedef struct gnl_device_desc {
    const char *spec;   // which GPU; NULL reads GUNNEL_DEVICE, then means "default"
    const char *limits; // lowers features and limits: "shader-f16=0,maxStorageBufferBindingSize=134217728"
    gnl_logger log;     // told which device is used, and what is slow about it
    // Called with each shader before it is compiled.
    void (*on_shader)(void *user, const char *name, const char *wgsl);
    void *on_shader_user;
    double timeout_seconds; // a device that finishes nothing for this long is hung; 0 is 60, or 1800 on a CPU
    gnl_wgpu adopt;         // used in place of `spec`
} gnl_device_desc;

// When an adapter fails to open, logs that and goes on to the next one that matches the spec.
GNL_API gnl_device *gnl_device_open(const gnl_device_desc *desc, gnl_error *error);
// A device opens with the kernel shapes that `gunnel tune` stored for it, as changed by GUNNEL_TUNING. This changes
// them in the same way; call it before loading a model. "off" is the defaults, and "matvec-threads=64,..." sets knobs.
GNL_API bool gnl_device_set_tuning(gnl_device *device, const char *settings, gnl_error *error);
// Free the device's models first.
GNL_API void gnl_device_close(gnl_device *device);
GNL_API const char *gnl_device_name(const gnl_device *device);
// Its memory that gunnel holds now: for weights, caches and work.
GNL_API uint64_t gnl_device_used_bytes(const gnl_device *device);

// ---- Ids ----

// Best first.
typedef enum gnl_device_type {
    GNL_DEVICE_DISCRETE,
    GNL_DEVICE_INTEGRATED,
    GNL_DEVICE_VIRTUAL, // also a GPU whose driver does not state its type
    GNL_DEVICE_CPU,
} gnl_device_type;

typedef enum gnl_backend {
    GNL_BACKEND_ANY,
    GNL_BACKEND_METAL,
    GNL_BACKEND_D3D12,
    GNL_BACKEND_VULKAN,
    GNL_BACKEND_GL,
} gnl_backend;

// As specs spell them.
GNL_API const char *gnl_device_type_name(gnl_device_type type);
GNL_API const char *gnl_backend_name(gnl_backend backend);

typedef struct gnl_device_id {
    gnl_device_type type;
    uint32_t index; // among the cards of that type, best first
} gnl_device_id;

typedef struct gnl_device_spec {
    char text[32];
} gnl_device_spec;

// "discrete:1", for one.
GNL_API gnl_device_spec gnl_device_id_to_spec(gnl_device_id id);
// A spec that states a type converts without a look at the machine; any other gives the card it would open.
GNL_API bool gnl_device_id_from_spec(const char *spec, gnl_device_id *id, gnl_error *error);

// ---- Listing ----

typedef struct gnl_features {
    bool f16, subgroups, timestamps, packed_dot;
    bool subgroup_matrices; // tensor cores
    bool gpu_kernels;       // the limit kernels=gpu: even a software adapter runs the kernels made for GPUs
    uint64_t max_buffer_bytes, max_binding_bytes;
    uint64_t max_bindings; // storage buffers per shader
    uint64_t max_workgroup_bytes;
    uint64_t max_threads;   // per workgroup
    uint64_t max_groups;    // per dimension of a dispatch
    bool unchecked_kernels; // gunnel's own run without checks of bounds; a custom op never does
    bool emulated_dot;      // `packed_dot` is no instruction of this GPU, so float kernels are the default
    uint64_t memory_bytes;  // what buffers may take, beside other programs'; 0 when unknown
} gnl_features;

// One way to reach a card: a back end and a driver.
typedef struct gnl_adapter {
    char name[256], driver[256];
    uint32_t card; // the card's index, best first
    gnl_device_id id;
    gnl_backend backend;
    uint32_t vendor_id, device_id; // 0 when unknown
    bool fxc;                      // Direct3D 12 with its old shader compiler
    gnl_features features;
} gnl_adapter;

// The adapter in use, with its features as lowered by `limits`.
GNL_API const gnl_adapter *gnl_device_describe(const gnl_device *device);
// The same for the adapter that gnl_device_open would try first, which stays closed. `desc` may be NULL.
GNL_API bool gnl_device_choose(const gnl_device_desc *desc, gnl_adapter *adapter, gnl_error *error);
// What is slow or missing on the adapter, with the remedy. Count `index` up from 0 until the result is NULL.
GNL_API const char *gnl_adapter_notice(const gnl_adapter *adapter, size_t index);

typedef struct gnl_card {
    const gnl_adapter *adapters; // best first
    size_t adapter_count;
} gnl_card;

typedef struct gnl_device_list {
    const gnl_card *cards; // one per physical card, best first
    size_t card_count;
    const gnl_adapter *chosen; // what gnl_device_open tries first; NULL when there are no cards
    const char *reason;        // why that one, or what to do about having none
} gnl_device_list;

// Asks every back end. Reads `spec` and `limits` from `desc`, which may be NULL. Free the list with gnl_free.
GNL_API gnl_device_list *gnl_device_list_all(const gnl_device_desc *desc, gnl_error *error);
// The number of cards of one type.
GNL_API uint32_t gnl_device_count(const gnl_device_list *list, gnl_device_type type);

#endif
