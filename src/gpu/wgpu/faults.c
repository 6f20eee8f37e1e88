// Turning wgpu-native's errors into values. Left alone, it aborts on each of them.
#include "gpu/wgpu/device.h"
#include "gpu/words.h"

static const char lost_cause[] = "the GPU was lost (reset, unplugged or out of memory); start again, and update its "
                                 "driver if this repeats";

// wgpu's messages are indented trees; an error is one line.
static void flatten(span message, char *line, size_t capacity) {
    size_t length = 0;
    for (size_t i = 0; i < message.length && length + 1 < capacity; i++) {
        if ((unsigned char)message.data[i] > ' ')
            line[length++] = message.data[i];
        else if (length > 0 && line[length - 1] != ' ')
            line[length++] = ' ';
    }
    line[length - (length > 0 && line[length - 1] == ' ')] = '\0';
}

void faults_record(gnl_device *device, gnl_status status, const char *cause, span detail) {
    if (device->fault.status != GNL_OK)
        return;
    char line[sizeof device->fault.message];
    flatten(detail, line, sizeof line);
    error_set(&device->fault, status, "%s%s%s", cause, *line ? ": " : "", line);
}

bool faults_none(const gnl_device *device, gnl_error *error) {
    if (device->fault.status == GNL_OK)
        return true;
    if (error)
        *error = device->fault;
    return false;
}

static void record_loss(gnl_device *device) {
    device->dead = true;
    faults_record(device, GNL_ERROR_DEVICE, lost_cause, span_of(""));
}

// wgpu-native passes most losses and failed allocations off as validation errors, so only its words tell them apart.
static bool tells_of_loss(span message) {
    return words_contain(message, span_of("device is lost"));
}

static void record_error(gnl_device *device, bool out_of_memory, span message) {
    if (tells_of_loss(message)) {
        record_loss(device);
    } else if (out_of_memory || words_contain(message, span_of("not enough memory"))) {
        device->dead = true; // wgpu gives up a device that runs out anywhere but in creating a buffer
        faults_record(device, GNL_ERROR_MEMORY,
                      "the GPU ran out of memory; close other programs, or use a smaller model or context",
                      span_of(""));
    } else {
        faults_record(device, GNL_ERROR_DEVICE, "the GPU refused its work", message);
    }
}

static void on_lost(const WGPUDevice *handle, WGPUDeviceLostReason reason, WGPUStringView message, void *device,
                    void *unused) {
    (void)handle, (void)reason, (void)message, (void)unused;
    if (!task_current(((gnl_device *)device)->compilers)) // else the next probe finds it
        record_loss(device);
}

static void catch_first(gnl_error *caught, WGPUErrorType type, WGPUStringView message) {
    if (type == WGPUErrorType_NoError || caught->status != GNL_OK)
        return;
    caught->status = type == WGPUErrorType_OutOfMemory ? GNL_ERROR_MEMORY : GNL_ERROR_DEVICE;
    flatten(view_span(message), caught->message, sizeof caught->message);
}

static void on_uncaptured(const WGPUDevice *handle, WGPUErrorType type, WGPUStringView message, void *device,
                          void *unused) {
    (void)handle, (void)unused;
    // A compiler's thread must leave the device alone, and so keeps the words for whoever needs the pipeline.
    gpu_pipeline *pipeline = (gpu_pipeline *)task_current(((gnl_device *)device)->compilers);
    if (pipeline)
        catch_first(&pipeline->failure, type, message);
    else
        record_error(device, type == WGPUErrorType_OutOfMemory, view_span(message));
}

void faults_watch(gnl_device *device, WGPUDeviceDescriptor *descriptor) {
    descriptor->deviceLostCallbackInfo = (WGPUDeviceLostCallbackInfo){
        .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_lost, .userdata1 = device};
    descriptor->uncapturedErrorCallbackInfo =
        (WGPUUncapturedErrorCallbackInfo){.callback = on_uncaptured, .userdata1 = device};
}

static void on_popped(WGPUPopErrorScopeStatus status, WGPUErrorType type, WGPUStringView message, void *result,
                      void *unused) {
    (void)status, (void)unused;
    catch_first(result, type, message);
}

void faults_try(gnl_device *device) {
    wgpuDevicePushErrorScope(device->handle, WGPUErrorFilter_Validation);
    wgpuDevicePushErrorScope(device->handle, WGPUErrorFilter_OutOfMemory);
}

bool faults_catch(gnl_device *device, gnl_error *caught) {
    caught->status = GNL_OK;
    // wgpu-native calls back before it returns.
    WGPUPopErrorScopeCallbackInfo info = {
        .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_popped, .userdata1 = caught};
    wgpuDevicePopErrorScope(device->handle, info);
    wgpuDevicePopErrorScope(device->handle, info);
    return caught->status == GNL_OK;
}

// Asks for a buffer with no usage, which allocates nothing. Only a living device gets as far as objecting to that.
void faults_probe(gnl_device *device) {
    if (device->dead)
        return;
    gnl_error caught;
    faults_try(device);
    WGPUBuffer canary = wgpuDeviceCreateBuffer(device->handle, &(WGPUBufferDescriptor){.size = 4});
    if (faults_catch(device, &caught) || tells_of_loss(span_of(caught.message)))
        record_loss(device);
    if (canary)
        wgpuBufferRelease(canary);
}

void faults_guard(gnl_device *device) {
    if (device->adopted)
        faults_try(device);
}

bool faults_unguard(gnl_device *device, gnl_error *error) {
    if (device->adopted) {
        gnl_error caught;
        if (!faults_catch(device, &caught))
            record_error(device, caught.status == GNL_ERROR_MEMORY, span_of(caught.message));
        faults_probe(device);
    }
    return faults_none(device, error);
}
