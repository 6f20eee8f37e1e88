// Finding adapters, and opening, adopting and closing a device.
#include "gpu/webgpu/device.h"

#include <stdlib.h>

driver_instance *webgpu_start(bool opengl, const char *dxc) {
    WGPUInstanceExtras extras = {
        .chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
        .backends = opengl ? WGPUInstanceBackend_GL
                           : WGPUInstanceBackend_Vulkan | WGPUInstanceBackend_Metal | WGPUInstanceBackend_DX12,
        // Any flag replaces the defaults, which turn on extra validation.
        .flags = WGPUInstanceFlag_DiscardHalLabels,
        .dx12ShaderCompiler = *dxc ? WGPUDx12Compiler_Dxc : WGPUDx12Compiler_Fxc,
        .dxcPath = view_of(dxc),
        .dxcMaxShaderModel = WGPUDxcMaxShaderModel_V6_7,
    };
    return (driver_instance *)wgpuCreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
}

size_t webgpu_list(driver_instance *instance, driver_adapter **adapters, size_t capacity) {
    size_t count = wgpuInstanceEnumerateAdapters((WGPUInstance)instance, NULL, NULL);
    // The second call takes no capacity, so leave room for a card plugged in between the two.
    WGPUAdapter *handles = (WGPUAdapter *)calloc(count + capacity, sizeof *handles);
    count = handles && count ? wgpuInstanceEnumerateAdapters((WGPUInstance)instance, NULL, handles) : 0;
    for (size_t i = 0; i < count; i++) {
        if (i < capacity)
            adapters[i] = (driver_adapter *)handles[i];
        else
            wgpuAdapterRelease(handles[i]);
    }
    free((void *)handles);
    return count < capacity ? count : capacity;
}

// wgpu-native reports Vulkan's virtual GPUs as CPUs. Unlike software drivers, they carry a GPU maker's PCI id.
static bool is_virtual(const WGPUAdapterInfo *info) {
    enum { SWIFTSHADER_VENDOR = 0x1ae0, LAST_PCI_VENDOR = 0xffff };
    return info->backendType == WGPUBackendType_Vulkan && info->vendorID != 0 && info->vendorID <= LAST_PCI_VENDOR &&
           info->vendorID != SWIFTSHADER_VENDOR;
}

static gnl_device_type type_of(const WGPUAdapterInfo *info) {
    switch (info->adapterType) {
    case WGPUAdapterType_DiscreteGPU:
        return GNL_DEVICE_DISCRETE;
    case WGPUAdapterType_IntegratedGPU:
        return GNL_DEVICE_INTEGRATED;
    case WGPUAdapterType_CPU:
        return is_virtual(info) ? GNL_DEVICE_VIRTUAL : GNL_DEVICE_CPU;
    default:
        return GNL_DEVICE_VIRTUAL;
    }
}

static gnl_backend backend_of(WGPUBackendType backend) {
    switch (backend) {
    case WGPUBackendType_Vulkan:
        return GNL_BACKEND_VULKAN;
    case WGPUBackendType_Metal:
        return GNL_BACKEND_METAL;
    case WGPUBackendType_D3D12:
        return GNL_BACKEND_D3D12;
    case WGPUBackendType_OpenGL:
    case WGPUBackendType_OpenGLES:
        return GNL_BACKEND_GL;
    default:
        return GNL_BACKEND_ANY;
    }
}

static driver_features features_within(const WGPULimits *limits) {
    return (driver_features){.max_bindings = limits->maxStorageBuffersPerShaderStage,
                             .max_workgroup_bytes = limits->maxComputeWorkgroupStorageSize,
                             .max_threads = limits->maxComputeInvocationsPerWorkgroup,
                             .max_threads_x = limits->maxComputeWorkgroupSizeX,
                             .max_groups = limits->maxComputeWorkgroupsPerDimension,
                             .max_buffer_bytes = limits->maxBufferSize,
                             .max_binding_bytes = limits->maxStorageBufferBindingSize};
}

void webgpu_describe(driver_adapter *adapter, driver_report *report) {
    WGPUAdapter handle = (WGPUAdapter)adapter;
    WGPUAdapterInfo info = {.adapterType = WGPUAdapterType_Unknown};
    wgpuAdapterGetInfo(handle, &info);
    report->type = type_of(&info);
    report->backend = backend_of(info.backendType);
    report->vendor_id = info.vendorID;
    report->device_id = info.deviceID;
    report->hardware_dot = true; // webgpu.h does not tell
    webgpu_copy_words(report->name, sizeof report->name, info.device);
    webgpu_copy_words(report->driver, sizeof report->driver, info.vendor); // where wgpu puts the driver's name
    webgpu_copy_words(report->driver_version, sizeof report->driver_version, info.description);
    wgpuAdapterInfoFreeMembers(info);

    WGPULimits limits = {0};
    wgpuAdapterGetLimits(handle, &limits);
    report->features = features_within(&limits);
    report->features.f16 = wgpuAdapterHasFeature(handle, WGPUFeatureName_ShaderF16);
    report->features.subgroups = wgpuAdapterHasFeature(handle, FEATURE_SUBGROUPS);
    report->features.timestamps = wgpuAdapterHasFeature(handle, WGPUFeatureName_TimestampQuery);
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice handle, WGPUStringView message, void *device,
                      void *result) {
    driver_failure *failure = result;
    if (status == WGPURequestDeviceStatus_Success)
        ((driver_device *)device)->handle = handle;
    else
        webgpu_copy_words(failure->message, sizeof failure->message, message);
}

static driver_device *attach(driver_device *device, WGPUInstance instance) {
    wgpuInstanceAddRef(instance);
    device->instance = instance;
    device->queue = wgpuDeviceGetQueue(device->handle);
    return device;
}

driver_device *webgpu_open(driver_instance *instance, driver_adapter *adapter, const driver_features *wanted,
                           driver_failure *failure) {
    *failure = (driver_failure){DRIVER_REFUSED, "out of host memory"};
    driver_device *device = calloc(1, sizeof *device);
    if (!device)
        return NULL;
    WGPUFeatureName features[3];
    size_t feature_count = 0;
    if (wanted->f16)
        features[feature_count++] = WGPUFeatureName_ShaderF16;
    if (wanted->subgroups)
        features[feature_count++] = FEATURE_SUBGROUPS;
    if (wanted->timestamps)
        features[feature_count++] = WGPUFeatureName_TimestampQuery;

    WGPULimits limits = {0};
    wgpuAdapterGetLimits((WGPUAdapter)adapter, &limits);
    limits.maxBufferSize = wanted->max_buffer_bytes;
    limits.maxStorageBufferBindingSize = wanted->max_binding_bytes;
    limits.maxStorageBuffersPerShaderStage = wanted->max_bindings;
    limits.maxComputeWorkgroupStorageSize = wanted->max_workgroup_bytes;
    limits.maxComputeInvocationsPerWorkgroup = wanted->max_threads;
    limits.maxComputeWorkgroupSizeX = wanted->max_threads_x;
    limits.maxComputeWorkgroupsPerDimension = wanted->max_groups;

    WGPUDeviceDescriptor descriptor = {
        .requiredFeatureCount = feature_count, .requiredFeatures = features, .requiredLimits = &limits};
    webgpu_watch(device, &descriptor);
    // wgpu-native calls back before it returns.
    wgpuAdapterRequestDevice((WGPUAdapter)adapter, &descriptor,
                             (WGPURequestDeviceCallbackInfo){.mode = WGPUCallbackMode_AllowSpontaneous,
                                                             .callback = on_device,
                                                             .userdata1 = device,
                                                             .userdata2 = failure});
    if (device->handle)
        return attach(device, (WGPUInstance)instance);
    free(device);
    return NULL;
}

driver_device *webgpu_adopt(const gnl_wgpu *given, driver_report *report) {
    if (given->adapter)
        webgpu_describe((driver_adapter *)given->adapter, report);
    WGPULimits limits = {0};
    wgpuDeviceGetLimits(given->device, &limits);
    report->features = features_within(&limits);
    report->features.f16 = wgpuDeviceHasFeature(given->device, WGPUFeatureName_ShaderF16);
    report->features.subgroups = wgpuDeviceHasFeature(given->device, FEATURE_SUBGROUPS);
    report->features.timestamps = wgpuDeviceHasFeature(given->device, WGPUFeatureName_TimestampQuery);

    driver_device *device = calloc(1, sizeof *device);
    if (!device)
        return NULL;
    wgpuDeviceAddRef(given->device);
    device->handle = given->device;
    device->adopted = true;
    return attach(device, given->instance);
}

void webgpu_close(driver_device *device) {
    webgpu_probe(device);
    // Releasing a lost device aborts, and a hung one blocks. wgpu's callbacks still point at it.
    if (device->lost || device->finished != device->submitted)
        return;
    if (device->timestamps) {
        wgpuQuerySetRelease(device->timestamps);
        wgpuBufferRelease(device->resolved_timestamps);
    }
    wgpuQueueRelease(device->queue);
    wgpuDeviceRelease(device->handle);
    wgpuInstanceRelease(device->instance);
    free(device);
}
