#include "gpu/report.h"

#include "base/numbers.h"
#include "gpu/words.h"
#include "platform/platform.h"

#include <stdio.h>

static bool offers_matrix(const driver_report *report, uint32_t size, bool half_sums) {
    for (const driver_matrix *offer = report->matrices; offer < report->matrices + report->matrix_count; offer++)
        if (offer->m == size && offer->n == size && offer->k == size && offer->half_sums == half_sums)
            return true;
    return false;
}

gpu_matrices report_matrices(const driver_report *report) {
    const driver_features *features = &report->features;
    // wgpu's dialect has only these two square shapes.
    uint32_t size = offers_matrix(report, 16, false) ? 16 : 8;
    if (!features->matrices || !features->f16 || !features->subgroups || !offers_matrix(report, size, false))
        return (gpu_matrices){0};
    // wgpu gives the range of all Metal GPUs, but only Apple's own have matrices, and their SIMD-groups are of 32.
    bool apple = report->backend == GNL_BACKEND_METAL;
    return (gpu_matrices){.m = size,
                          .n = size,
                          .k = size,
                          .fewest_lanes = apple ? 32 : report->fewest_lanes,
                          .most_lanes = apple ? 32 : report->most_lanes,
                          .dialect = MATRICES_WGPU,
                          .half_sums = offers_matrix(report, size, true)};
}

uint64_t report_memory(gnl_device_type type, driver_budget budget) {
    // An integrated GPU's own part of the system's memory may be tiny, and the rest is as fast.
    uint64_t bytes = type == GNL_DEVICE_INTEGRATED ? budget.total_bytes : budget.local_bytes;
    return bytes - MIN(bytes / 16, 256 * MIB); // for shaders, uploads and the gaps between buffers
}

// A CPU adapter grants any amount, and the system ends the process once too much of it is used.
static uint64_t memory_of(const driver_report *report) {
    return report->type == GNL_DEVICE_CPU ? platform_memory_bytes() / 8 * 7
                                          : report_memory(report->type, report->budget);
}

// On a CPU adapter only kernels=gpu could use it, and that is there to run what a GPU would.
static bool emulates_dot(const driver_report *report) {
    return report->type != GNL_DEVICE_CPU &&
           (!report->hardware_dot || report->backend == GNL_BACKEND_METAL || report->backend == GNL_BACKEND_GL);
}

// There, a stray access cannot leave its buffer even without checks in the shader.
static bool bounds_buffers(const driver_report *report) {
    return report->backend == GNL_BACKEND_VULKAN || report->backend == GNL_BACKEND_D3D12;
}

gnl_adapter report_to_adapter(const driver_report *report) {
    const driver_features *offered = &report->features;
    gnl_adapter adapter = {
        .id.type = report->type,
        .backend = report->backend,
        .vendor_id = report->vendor_id,
        .device_id = report->device_id,
        .features = {.f16 = offered->f16,
                     .subgroups = offered->subgroups,
                     .timestamps = offered->timestamps,
                     .packed_dot = true, // part of wgpu's WGSL on every back end
                     .subgroup_matrices = report_matrices(report).m > 0,
                     .max_buffer_bytes = offered->max_buffer_bytes,
                     .max_binding_bytes = MIN(offered->max_binding_bytes, offered->max_buffer_bytes),
                     .max_bindings = offered->max_bindings,
                     .max_workgroup_bytes = offered->max_workgroup_bytes,
                     .max_threads = MIN(offered->max_threads, offered->max_threads_x),
                     .max_groups = offered->max_groups,
                     .unchecked_kernels = bounds_buffers(report),
                     .emulated_dot = emulates_dot(report),
                     .memory_bytes = memory_of(report)},
    };
    // Stored tunings hold both strings, so their form may never change.
    span name = words_trim(span_of(report->name));
    snprintf(adapter.name, sizeof adapter.name, "%.*s", (int)name.length, name.data);
    const char *space = *report->driver && *report->driver_version ? " " : "";
    if (snprintf(adapter.driver, sizeof adapter.driver, "%s%s%s", report->driver, space, report->driver_version) < 0)
        adapter.driver[0] = '\0';
    return adapter;
}

driver_features report_request(const gnl_features *features) {
    return (driver_features){.f16 = features->f16,
                             .subgroups = features->subgroups,
                             .timestamps = features->timestamps,
                             .matrices = features->subgroup_matrices,
                             .max_bindings = (uint32_t)features->max_bindings,
                             .max_workgroup_bytes = (uint32_t)features->max_workgroup_bytes,
                             .max_threads = (uint32_t)features->max_threads,
                             .max_threads_x = (uint32_t)features->max_threads,
                             .max_groups = (uint32_t)features->max_groups,
                             .max_buffer_bytes = features->max_buffer_bytes,
                             .max_binding_bytes = features->max_binding_bytes};
}
