// What a device can do at best, measured by kernels that do nothing else.
#pragma once

#include "gpu/gpu.h"

// Per second. A multiply-add is two operations.
typedef struct ceilings {
    double bytes, float_operations;
    double packed_operations; // with dot4I8Packed; 0 without it
} ceilings;

// Needs timestamp queries.
bool ceilings_measure(gnl_device *device, ceilings *found, gnl_error *error);
