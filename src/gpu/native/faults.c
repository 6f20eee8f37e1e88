// A device's first failure, which every later call reports.
#include "gpu/native/device.h"

// wgpu's messages are indented trees; an error is one line.
const char *faults_words(driver_failure *failure) {
    char *line = failure->message;
    size_t length = 0;
    for (const char *c = failure->message; *c; c++) {
        if ((unsigned char)*c > ' ')
            line[length++] = *c;
        else if (length > 0 && line[length - 1] != ' ')
            line[length++] = ' ';
    }
    line[length - (length > 0 && line[length - 1] == ' ')] = '\0';
    return line;
}

bool faults_none(const gnl_device *device, gnl_error *error) {
    if (device->fault.status == GNL_OK)
        return true;
    if (error)
        *error = device->fault;
    return false;
}

void faults_record(gnl_device *device, const gnl_error *fault) {
    if (device->fault.status == GNL_OK)
        device->fault = *fault;
}

bool faults_fail(gnl_device *device, driver_failure *failure, gnl_error *error) {
    gnl_error fault;
    if (failure->kind == DRIVER_LOST)
        error_set(&fault, GNL_ERROR_DEVICE,
                  "the GPU was lost (reset, unplugged or out of memory); start again, and update its driver if this "
                  "repeats");
    else if (failure->kind == DRIVER_NO_MEMORY)
        error_set(&fault, GNL_ERROR_MEMORY,
                  "the GPU ran out of memory; close other programs, or use a smaller model or context");
    else
        error_set(&fault, GNL_ERROR_DEVICE, "the GPU refused its work: %s", faults_words(failure));
    // wgpu gives up a device that runs out of memory anywhere but in creating a buffer.
    device->dead |= failure->kind != DRIVER_REFUSED;
    faults_record(device, &fault);
    return faults_none(device, error);
}

bool faults_survived(gnl_device *device, driver_failure *failure, gnl_error *error) {
    return failure->kind != DRIVER_LOST || faults_fail(device, failure, error);
}
