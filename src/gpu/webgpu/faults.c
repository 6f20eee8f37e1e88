// Turning wgpu-native's errors into values. Left alone, it aborts on each of them.
#include "base/numbers.h"
#include "gpu/webgpu/device.h"
#include "gpu/words.h"

// wgpu-native reports an error on the thread whose call caused it, before that call returns. The first empties this.
static _Thread_local driver_failure *awaiting_error;

void webgpu_copy_words(char *to, size_t capacity, WGPUStringView words) {
    if (!words.data)
        words = view_of("");
    size_t length = words.length == WGPU_STRLEN ? strlen(words.data) : words.length;
    length = MIN(length, capacity - 1);
    memcpy(to, words.data, length);
    to[length] = '\0';
}

// wgpu-native passes most losses and failed allocations off as validation errors, so only its words tell them apart.
static void note_error(WGPUErrorType type, WGPUStringView message) {
    driver_failure *failure = awaiting_error;
    if (type == WGPUErrorType_NoError || !failure)
        return;
    awaiting_error = NULL;
    webgpu_copy_words(failure->message, sizeof failure->message, message);
    span words = span_of(failure->message);
    if (words_contain(words, span_of("device is lost")))
        failure->kind = DRIVER_LOST;
    else if (type == WGPUErrorType_OutOfMemory || words_contain(words, span_of("not enough memory")))
        failure->kind = DRIVER_NO_MEMORY;
    else
        failure->kind = DRIVER_REFUSED;
}

static void on_lost(const WGPUDevice *handle, WGPUDeviceLostReason reason, WGPUStringView message, void *device,
                    void *unused) {
    (void)handle, (void)reason, (void)message, (void)unused;
    ((driver_device *)device)->lost = true;
}

static void on_uncaptured(const WGPUDevice *handle, WGPUErrorType type, WGPUStringView message, void *first,
                          void *second) {
    (void)handle, (void)first, (void)second;
    note_error(type, message);
}

static void on_popped(WGPUPopErrorScopeStatus status, WGPUErrorType type, WGPUStringView message, void *first,
                      void *second) {
    (void)status, (void)first, (void)second;
    note_error(type, message);
}

void webgpu_watch(driver_device *device, WGPUDeviceDescriptor *descriptor) {
    descriptor->deviceLostCallbackInfo = (WGPUDeviceLostCallbackInfo){
        .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_lost, .userdata1 = device};
    descriptor->uncapturedErrorCallbackInfo = (WGPUUncapturedErrorCallbackInfo){.callback = on_uncaptured};
}

void webgpu_try(driver_device *device, driver_failure *failure) {
    awaiting_error = failure;
    if (device->adopted) {
        wgpuDevicePushErrorScope(device->handle, WGPUErrorFilter_Validation);
        wgpuDevicePushErrorScope(device->handle, WGPUErrorFilter_OutOfMemory);
    }
}

static bool ends_without_error(driver_device *device) {
    WGPUPopErrorScopeCallbackInfo info = {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_popped};
    if (device->adopted) {
        wgpuDevicePopErrorScope(device->handle, info);
        wgpuDevicePopErrorScope(device->handle, info);
    }
    bool none = awaiting_error != NULL;
    awaiting_error = NULL;
    return none;
}

// Asks for a buffer with no usage, which allocates nothing. Only a living device gets as far as objecting to that.
void webgpu_probe(driver_device *device) {
    if (device->lost)
        return;
    driver_failure objection;
    objection.kind = DRIVER_LOST;
    webgpu_try(device, &objection);
    WGPUBuffer canary = wgpuDeviceCreateBuffer(device->handle, &(WGPUBufferDescriptor){.size = 4});
    if (ends_without_error(device) || objection.kind == DRIVER_LOST)
        device->lost = true;
    if (canary)
        wgpuBufferRelease(canary);
}

bool webgpu_alive(const driver_device *device, driver_failure *failure) {
    if (!device->lost)
        return true;
    *failure = (driver_failure){.kind = DRIVER_LOST};
    return false;
}

bool webgpu_catch(driver_device *device, driver_failure *failure) {
    bool succeeded = ends_without_error(device);
    if (!succeeded && failure->kind == DRIVER_LOST)
        device->lost = true;
    if (!succeeded || device->adopted)
        webgpu_probe(device);
    if (!succeeded && failure->kind == DRIVER_NO_MEMORY)
        return false; // says more than the loss that may follow
    return webgpu_alive(device, failure) && succeeded;
}
