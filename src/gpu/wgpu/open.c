// Opening, adopting and closing a device.
#include "gpu/limits.h"
#include "gpu/notices.h"
#include "gpu/tuning.h"
#include "gpu/tuning_store.h"
#include "gpu/wgpu/device.h"
#include "gpu/wgpu/survey.h"
#include "platform/platform.h"

#include <stdlib.h>

enum { GPU_TIMEOUT_SECONDS = 60, CPU_TIMEOUT_SECONDS = 1800 };

static void on_device(WGPURequestDeviceStatus status, WGPUDevice handle, WGPUStringView message, void *result,
                      void *unused) {
    (void)unused;
    gnl_device *device = result;
    if (status == WGPURequestDeviceStatus_Success)
        device->handle = handle;
    else
        faults_record(device, GNL_ERROR_DEVICE, "the driver refused", view_span(message));
}

// Asks for exactly the adapter's features, so that wgpu enforces lowered ones too.
static bool request_device(gnl_device *device, WGPUAdapter handle) {
    const gnl_features *wanted = &device->adapter.features;
    WGPUFeatureName features[3];
    size_t feature_count = 0;
    if (wanted->f16)
        features[feature_count++] = WGPUFeatureName_ShaderF16;
    if (wanted->subgroups)
        features[feature_count++] = FEATURE_SUBGROUPS;
    if (wanted->timestamps)
        features[feature_count++] = WGPUFeatureName_TimestampQuery;

    WGPULimits limits = {0};
    wgpuAdapterGetLimits(handle, &limits);
    limits.maxBufferSize = wanted->max_buffer_bytes;
    limits.maxStorageBufferBindingSize = wanted->max_binding_bytes;
    limits.maxStorageBuffersPerShaderStage = (uint32_t)wanted->max_bindings;
    limits.maxComputeWorkgroupStorageSize = (uint32_t)wanted->max_workgroup_bytes;
    limits.maxComputeInvocationsPerWorkgroup = (uint32_t)wanted->max_threads;
    limits.maxComputeWorkgroupsPerDimension = (uint32_t)wanted->max_groups;

    WGPUDeviceDescriptor descriptor = {
        .requiredFeatureCount = feature_count, .requiredFeatures = features, .requiredLimits = &limits};
    faults_watch(device, &descriptor);
    // wgpu-native calls back before it returns.
    wgpuAdapterRequestDevice(handle, &descriptor,
                             (WGPURequestDeviceCallbackInfo){.mode = WGPUCallbackMode_AllowSpontaneous,
                                                             .callback = on_device,
                                                             .userdata1 = device});
    return device->handle != NULL;
}

static bool open_best(gnl_device *device, survey *found, const gnl_device_desc *desc, gnl_error *error) {
    device_spec spec = survey_spec(desc->spec);
    gnl_error refusal = {0};
    for (candidate *picked = survey_pick(found, &spec); picked; picked = survey_pick(found, &spec)) {
        if (refusal.status != GNL_OK)
            log_write(&desc->log, GNL_LOG_WARNING, "%s; trying the next adapter", refusal.message);
        device->adapter = picked->adapter;
        if (!limits_lower(&device->adapter.features, desc->limits, error))
            return false;
        if (request_device(device, found->handles[picked->listed])) {
            device->instance = picked->adapter.backend == GNL_BACKEND_GL ? found->gl : found->primary;
            wgpuInstanceAddRef(device->instance);
            return true;
        }
        error_set(&refusal, GNL_ERROR_DEVICE, "cannot open %s on %s (%.500s)", picked->adapter.name,
                  gnl_backend_name(picked->adapter.backend), device->fault.message);
        picked->failed = true;
        device->fault.status = GNL_OK;
    }
    if (refusal.status != GNL_OK)
        return FAIL(error, GNL_ERROR_DEVICE, "%s; update its driver or choose another device", refusal.message);
    ranking_no_match(found->candidates, found->count, &spec, error);
    return false;
}

static bool open_own(gnl_device *device, const gnl_device_desc *desc, gnl_error *error) {
    survey *found = survey_create(error);
    bool opened = found && open_best(device, found, desc, error);
    survey_free(found);
    return opened;
}

static bool adopt(gnl_device *device, const gnl_device_desc *desc, gnl_error *error) {
    const gnl_wgpu *given = &desc->adopt;
    if (!given->device || !given->instance)
        return FAIL(error, GNL_ERROR_ARGUMENT, "to adopt a WebGPU device, pass both the device and its instance");
    device->adapter = given->adapter ? survey_describe(given->adapter) : (gnl_adapter){.name = "the program's GPU"};
    gnl_features *features = &device->adapter.features;
    *features = (gnl_features){
        .f16 = wgpuDeviceHasFeature(given->device, WGPUFeatureName_ShaderF16),
        .subgroups = wgpuDeviceHasFeature(given->device, FEATURE_SUBGROUPS),
        .timestamps = wgpuDeviceHasFeature(given->device, WGPUFeatureName_TimestampQuery),
        .packed_dot = true,
    };
    WGPULimits limits = {0};
    wgpuDeviceGetLimits(given->device, &limits);
    survey_read_limits(&limits, features);
    if (!limits_lower(features, desc->limits, error))
        return false;
    device->adopted = true;
    device->handle = given->device;
    device->instance = given->instance;
    wgpuDeviceAddRef(device->handle);
    wgpuInstanceAddRef(device->instance);
    return true;
}

gnl_device *gnl_device_open(const gnl_device_desc *desc, gnl_error *error) {
    const gnl_device_desc defaults = {0};
    desc = desc ? desc : &defaults;
    gnl_device *device = calloc(1, sizeof *device);
    if (!device) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    bool adopting = desc->adopt.device || desc->adopt.instance || desc->adopt.adapter;
    if (!(adopting ? adopt(device, desc, error) : open_own(device, desc, error))) {
        free(device);
        return NULL;
    }
    device->queue = wgpuDeviceGetQueue(device->handle);
    device->caps = limits_to_caps(device->adapter.id.type, &device->adapter.features);
    // A CPU adapter grants any amount, and the system ends the process once too much of it is used.
    if (device->caps.pace == GPU_CPU)
        device->caps.max_total_bytes = platform_memory_bytes() / 8 * 7;
    // An adopted device's errors reach only its owner's callbacks, and OpenGL has one context for all threads.
    if (!adopting && device->adapter.backend != GNL_BACKEND_GL)
        device->compilers = task_pool_create();
    device->log = desc->log;
    device->on_shader = desc->on_shader;
    device->on_shader_user = desc->on_shader_user;
    device->timeout = device->caps.pace == GPU_CPU ? CPU_TIMEOUT_SECONDS : GPU_TIMEOUT_SECONDS;
    if (desc->timeout_seconds > 0)
        device->timeout = desc->timeout_seconds;
    notices_log(&device->log, &device->adapter);
    if (tuning_store_load(&device->adapter, &device->caps, &device->log, error))
        return device;
    gnl_device_close(device);
    return NULL;
}

bool gnl_device_set_tuning(gnl_device *device, const char *settings, gnl_error *error) {
    if (!device || !settings)
        return FAIL(error, GNL_ERROR_ARGUMENT, "setting the tuning needs a device and a string");
    return tuning_apply(&device->caps, settings, error);
}

void gnl_device_close(gnl_device *device) {
    if (!device)
        return;
    if (device->holders > 0) {
        device->holders--;
        return;
    }
    while (!device->dead && gpu_in_flight(device) > 0) {
        gpu_poll(device, NULL);
        platform_sleep(1e-4);
    }
    faults_probe(device);
    pipelines_free(device);
    if (device->dead)
        return; // wgpu's callbacks still point at it
    if (device->timestamps) {
        wgpuQuerySetRelease(device->timestamps);
        wgpuBufferRelease(device->resolved_timestamps);
    }
    wgpuQueueRelease(device->queue);
    wgpuDeviceRelease(device->handle);
    wgpuInstanceRelease(device->instance);
    free(device);
}

const char *gnl_device_name(const gnl_device *device) {
    return device->adapter.name;
}

const gnl_adapter *gnl_device_describe(const gnl_device *device) {
    return &device->adapter;
}

const gpu_caps *gpu_capabilities(const gnl_device *device) {
    return &device->caps;
}

const gnl_logger *gpu_logger(const gnl_device *device) {
    return &device->log;
}
