// What the files of the driver on wgpu-native's webgpu.h share. Its handles are wgpu-native's own, but for the device.
#pragma once

#include "gpu/driver.h"

#include <stdatomic.h>
#include <string.h>
#include <wgpu.h>

#define FEATURE_SUBGROUPS ((WGPUFeatureName)WGPUNativeFeature_Subgroup)

struct driver_device {
    WGPUInstance instance;
    WGPUDevice handle;
    WGPUQueue queue;
    bool adopted; // its callbacks are the program's, so errors are caught by scopes alone
    atomic_bool lost;
    uint64_t submitted, finished;
    double probe_time;       // when it was last seen to be alive
    WGPUQuerySet timestamps; // this and the next are made by the first timed submit
    WGPUBuffer resolved_timestamps;
};

static inline WGPUStringView view_of(const char *string) {
    return (WGPUStringView){string, strlen(string)};
}

// ---- faults.c ----

void webgpu_copy_words(char *to, size_t capacity, WGPUStringView words);
// Sets the callbacks without which wgpu-native aborts on any error.
void webgpu_watch(driver_device *device, WGPUDeviceDescriptor *descriptor);
// Around calls that can fail. The second is false, with the failure, when one did or the device is lost.
void webgpu_try(driver_device *device, driver_failure *failure);
bool webgpu_catch(driver_device *device, driver_failure *failure);
// Notices the loss of the device, which wgpu-native otherwise reports only to a later call.
void webgpu_probe(driver_device *device);
// False, with the failure, once the loss has been noticed.
bool webgpu_alive(const driver_device *device, driver_failure *failure);

// ---- open.c ----

driver_instance *webgpu_start(bool opengl, const char *dxc);
size_t webgpu_list(driver_instance *instance, driver_adapter **adapters, size_t capacity);
void webgpu_describe(driver_adapter *adapter, driver_report *report);
driver_device *webgpu_open(driver_instance *instance, driver_adapter *adapter, const driver_features *wanted,
                           driver_failure *failure);
driver_device *webgpu_adopt(const gnl_wgpu *given, driver_report *report);
void webgpu_close(driver_device *device);

// ---- submit.c ----

bool webgpu_submit(driver_device *device, const driver_work *work, driver_failure *failure);
bool webgpu_poll(driver_device *device, uint64_t *finished, driver_failure *failure);
