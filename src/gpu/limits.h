// Lowering a device's features and limits, by WebGPU's names for them.
#pragma once

#include "gpu/gpu.h"

// Applies "name=value,..." (NULL is nothing). A value above what `features` has leaves it as it is.
bool limits_lower(gnl_features *features, const char *limits, gnl_error *error);

gpu_caps limits_to_caps(gnl_device_type type, const gnl_features *features);
