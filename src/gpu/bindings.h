// The rules that browsers hold bindings to, and wgpu-native in part does not.
#pragma once

#include "gpu/gpu.h"

bool bindings_allowed(const gpu_caps *caps, const gpu_shader *shader, const gpu_range *ranges, gnl_error *error);
