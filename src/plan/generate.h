// Writes the shader of a fused group.
#pragma once

#include "plan/fusion.h"

// Fills in `k`, which has only its `caps` set. `label` receives the names of the fused ops.
void generate_group(kernel *k, const fused_group *group, text *label);
// The tensor whose rows the kernel's tiles cover.
const gnl_tensor *group_result(const fused_group *group);
