// The ways in which checkpoints store experts: stacked or one by one, with gate and up apart or fused, and gpt-oss's
// folders, whose matrices are transposed or have their MXFP4 scales in a tensor of their own.
#pragma once

#include "nn/experts.h"

typedef enum expert_role { EXPERT_GATE, EXPERT_UP, EXPERT_DOWN, EXPERT_ROLES } expert_role;

typedef struct expert_tensors {
    const quant_format *gpu_format;
    nn_upload values, scales; // the second has no source unless it is needed
} expert_tensors;

// One role's matrices of `count` experts from `first` on, or of the first alone where they cannot be read together.
expert_tensors expect_experts(nn_loader *loader, const nn_experts_desc *desc, expert_role role, uint32_t first,
                              uint32_t count);
// Their biases, as one vector.
nn_upload expect_expert_biases(nn_loader *loader, const nn_experts_desc *desc, expert_role role, uint32_t first,
                               uint32_t count);
