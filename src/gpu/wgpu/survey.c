#include "gpu/wgpu/survey.h"

#include "base/numbers.h"
#include "gpu/wgpu/device.h"
#include "gpu/wgpu/driver_leaks.h"
#include "gpu/words.h"
#include "platform/platform.h"

#include <stdlib.h>

device_spec survey_spec(const char *source) {
    device_spec spec = spec_parse(source ? source : getenv("GUNNEL_DEVICE"));
    spec.from_variable = !source;
    return spec;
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

void survey_read_limits(const WGPULimits *limits, gnl_features *features) {
    features->max_buffer_bytes = limits->maxBufferSize;
    features->max_binding_bytes = MIN(limits->maxStorageBufferBindingSize, limits->maxBufferSize);
    features->max_bindings = limits->maxStorageBuffersPerShaderStage;
    features->max_workgroup_bytes = limits->maxComputeWorkgroupStorageSize;
    features->max_threads = MIN(limits->maxComputeInvocationsPerWorkgroup, limits->maxComputeWorkgroupSizeX);
    features->max_groups = limits->maxComputeWorkgroupsPerDimension;
}

gnl_adapter survey_describe(WGPUAdapter handle) {
    WGPUAdapterInfo info = {.adapterType = WGPUAdapterType_Unknown};
    wgpuAdapterGetInfo(handle, &info);
    gnl_adapter adapter = {
        .id.type = type_of(&info),
        .backend = backend_of(info.backendType),
        .vendor_id = info.vendorID,
        .device_id = info.deviceID,
        .features.f16 = wgpuAdapterHasFeature(handle, WGPUFeatureName_ShaderF16),
        .features.subgroups = wgpuAdapterHasFeature(handle, FEATURE_SUBGROUPS),
        .features.timestamps = wgpuAdapterHasFeature(handle, WGPUFeatureName_TimestampQuery),
        .features.packed_dot = true, // part of wgpu's WGSL on every back end
    };
    span name = words_trim(view_span(info.device));
    span driver = view_span(info.vendor); // where wgpu puts the driver's name
    span version = view_span(info.description);
    snprintf(adapter.name, sizeof adapter.name, "%.*s", (int)name.length, name.data);
    snprintf(adapter.driver, sizeof adapter.driver, "%.*s%s%.*s", (int)driver.length, driver.data,
             driver.length && version.length ? " " : "", (int)version.length, version.data);
    wgpuAdapterInfoFreeMembers(info);

    WGPULimits limits = {0};
    wgpuAdapterGetLimits(handle, &limits);
    survey_read_limits(&limits, &adapter.features);
    return adapter;
}

static WGPUInstance create_instance(WGPUInstanceBackend backends, const text *dxc) {
    WGPUInstanceExtras extras = {
        .chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
        .backends = backends,
        // Any flag replaces the defaults, which turn on extra validation.
        .flags = WGPUInstanceFlag_DiscardHalLabels,
        .dx12ShaderCompiler = dxc->length ? WGPUDx12Compiler_Dxc : WGPUDx12Compiler_Fxc,
        .dxcPath = view_of(text_string(dxc)),
        .dxcMaxShaderModel = WGPUDxcMaxShaderModel_V6_7,
    };
    return wgpuCreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
}

static void add_adapters(survey *found, WGPUInstance instance, bool has_dxc) {
    size_t count = wgpuInstanceEnumerateAdapters(instance, NULL, NULL);
    // The second call takes no capacity, so leave room for a card plugged in between the two.
    WGPUAdapter *handles = (WGPUAdapter *)calloc(count + MAX_ADAPTERS, sizeof *handles);
    count = handles && count ? wgpuInstanceEnumerateAdapters(instance, NULL, handles) : 0;
    for (size_t i = 0; i < count; i++) {
        gnl_adapter adapter = survey_describe(handles[i]);
        adapter.fxc = adapter.backend == GNL_BACKEND_D3D12 && !has_dxc;
        bool computes = adapter.features.max_threads > 0 && adapter.features.max_bindings > 0;
        if (!computes || adapter.backend == GNL_BACKEND_ANY || found->count == MAX_ADAPTERS) {
            wgpuAdapterRelease(handles[i]);
            continue;
        }
        found->handles[found->count] = handles[i];
        found->candidates[found->count] = (candidate){.adapter = adapter, .listed = (uint32_t)found->count};
        found->count++;
    }
    free((void *)handles);
    ranking_sort(found->candidates, found->count);
}

static WGPUInstance start_backends(survey *found, WGPUInstanceBackend backends, const text *dxc) {
    driver_leaks_begin();
    WGPUInstance instance = create_instance(backends, dxc);
    add_adapters(found, instance, dxc->length > 0);
    driver_leaks_end();
    return instance;
}

survey *survey_create(gnl_error *error) {
    survey *found = calloc(1, sizeof *found);
    if (!found) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    platform_quiet_drivers();
    text dxc = platform_load_dxc();
    WGPUInstanceBackend backends = WGPUInstanceBackend_Vulkan | WGPUInstanceBackend_Metal | WGPUInstanceBackend_DX12;
    found->primary = start_backends(found, backends, &dxc);
    text_free(&dxc);
    return found;
}

void survey_add_gl(survey *found) {
    if (!found->gl)
        found->gl = start_backends(found, WGPUInstanceBackend_GL, &(text){0});
}

candidate *survey_pick(survey *found, const device_spec *spec) {
    const candidate *picked = ranking_pick(found->candidates, found->count, spec);
    if (ranking_needs_gl(spec, picked) && (!picked || platform_may_have_gpu()))
        survey_add_gl(found);
    return ranking_pick(found->candidates, found->count, spec);
}

void survey_free(survey *found) {
    if (!found)
        return;
    for (size_t i = 0; i < found->count; i++)
        wgpuAdapterRelease(found->handles[i]);
    if (found->gl)
        wgpuInstanceRelease(found->gl);
    wgpuInstanceRelease(found->primary);
    free(found);
}
