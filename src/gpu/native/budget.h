// How much of a device's memory its buffers may take.
#pragma once

#include "gunnel/device.h"

// Asks the driver, since other programs may have taken memory since the device was opened. 0 when unknown.
uint64_t gpu_budget_now(const gnl_device *device);
