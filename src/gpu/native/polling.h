// Waiting for a device by polling it.
#pragma once

#include "gpu/gpu.h"

// Lets time pass between two polls of a wait that began at `start`, from platform_seconds.
void wait_a_moment(const gnl_device *device, double start);
bool wait_until(gnl_device *device, bool (*holds)(const gnl_device *), gnl_error *error);
bool wait_until_idle(gnl_device *device, gnl_error *error);
