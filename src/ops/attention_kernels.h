// Attention without tensor cores, for models and for tensors of any layout. Call these after the operands that
// ops/attention_step.wgsl lists are defined.
#pragma once

#include "kernel/kernel.h"

typedef struct attention_size {
    uint32_t queries, heads, head_size;
} attention_size;

void attention_generate_prefill(kernel *k, attention_size size);
// Whether one workgroup's threads span such a head, as those of attention_generate_decode must.
bool attention_fits_decode(const gpu_caps *caps, uint32_t head_size);
// How many workgroups should share the keys of each of so many queries.
uint32_t attention_decode_splits(const gpu_caps *caps, uint32_t queries, uint32_t keys);
// With several splits, it writes them to `out`, for ops/attention_splits.wgsl.
void attention_generate_decode(kernel *k, attention_size size, uint32_t heads_per_key, uint32_t splits);
