// The browser's device, as the module sees it.
#pragma once

#include "gpu/gpu.h"

// Copies the adapter, whose features are those that the device was opened with.
gnl_device *device_create(const gnl_adapter *adapter, gpu_matrices matrices, const char *limits, gnl_error *error);
// The oldest submit has finished. `queue_depth` is the number to keep in flight from now on.
void device_finished(gnl_device *device, uint32_t queue_depth);
