// What gunnel makes of a driver's report on an adapter.
#pragma once

#include "gpu/driver.h"
#include "gpu/gpu.h"

gnl_adapter report_to_adapter(const driver_report *report);
// What buffers may take of a GPU's budget; 0 when that is unknown.
uint64_t report_memory(gnl_device_type type, driver_budget budget);
// The largest that kernels can use, or zeros.
gpu_matrices report_matrices(const driver_report *report);
// What a device with these features is asked for, so that the driver enforces lowered ones too.
driver_features report_request(const gnl_features *features);
