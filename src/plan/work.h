// The least that a kernel must move and compute, which a profile sets against the device's limits.
#pragma once

#include "plan/fusion.h"

typedef enum arithmetic_unit { UNIT_FLOATS, UNIT_PACKED_BYTES, UNIT_TENSOR_CORES } arithmetic_unit;

typedef struct step_work {
    kernel_needs needs;   // for all rows
    double weight_bytes;  // of whole matrices
    double bytes_per_use; // of one weight
    double products;      // multiply-adds with weights, for all rows
    double row_bytes;     // of other tensors, for all rows
    arithmetic_unit unit;
} step_work;

step_work work_of(const kernel *k, const fused_group *group);

typedef struct work_load {
    double share;                      // of the kernel's rows
    uint32_t sequences, tokens, depth; // each sequence has `tokens` new positions after `depth` old ones
} work_load;

typedef struct work_amount {
    double bytes, operations; // a multiply-add is two
} work_amount;

work_amount work_for(const step_work *work, work_load load);
