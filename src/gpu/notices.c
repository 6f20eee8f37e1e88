#include "gpu/notices.h"

#include "base/error.h"
#include "base/numbers.h"

typedef struct notice {
    bool applies, grave;
    const char *message;
} notice;

// The grave ones come first. Past the end, the message is NULL.
static notice notice_at(const gnl_adapter *adapter, size_t index) {
    bool cpu = adapter->id.type == GNL_DEVICE_CPU;
    const notice notices[] = {
        {cpu, true,
         "this device runs on the CPU, which is very slow; if the machine has a GPU, install its driver (on Linux, "
         "with Vulkan support)"},
        {adapter->fxc, true,
         "Direct3D 12 is using the old FXC shader compiler, which is slow and lacks f16 and subgroups; put "
         "dxcompiler.dll and dxil.dll from Microsoft's DirectXShaderCompiler beside the program, or install the "
         "GPU's Vulkan driver"},
        {adapter->backend == GNL_BACKEND_GL && !cpu, true,
         "OpenGL is the slowest way to reach a GPU; use its Vulkan driver, if it has one"},
        {!adapter->features.f16, false,
         "no shader-f16, so all arithmetic is f32: every model runs, some more slowly; a newer driver may offer it"},
        {!adapter->features.subgroups, false,
         "no subgroups, so sums go through workgroup memory, which is slower; a newer driver may offer them"},
        {adapter->features.emulated_dot, false,
         "dot4I8Packed is emulated, so quantized weights are multiplied as floats; 'gunnel tune' times both ways"},
        {!adapter->features.timestamps, false,
         "no timestamp-query, so kernels cannot be profiled; a newer driver may offer it"},
    };
    for (size_t i = 0; i < COUNT_OF(notices); i++)
        if (notices[i].applies && index-- == 0)
            return notices[i];
    return (notice){0};
}

const char *gnl_adapter_notice(const gnl_adapter *adapter, size_t index) {
    return notice_at(adapter, index).message;
}

void notices_log(const gnl_logger *log, const gnl_adapter *adapter) {
    log_write(log, GNL_LOG_INFO, "device: %s [%s@%s]", adapter->name, gnl_device_id_to_spec(adapter->id).text,
              gnl_backend_name(adapter->backend));
    for (size_t i = 0; notice_at(adapter, i).grave; i++)
        log_write(log, GNL_LOG_WARNING, "%s", notice_at(adapter, i).message);
}
