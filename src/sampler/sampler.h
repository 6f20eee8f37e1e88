// Picks the next token on the GPU, so that the next step can be queued before the host has seen this one.
#pragma once

#include "graph/graph.h"
#include "gunnel.h"

enum { SAMPLER_RECENT = 64 };

// GPU memory that the sampler advances. The decode step reads its token and position from here.
typedef struct sampler_state {
    uint32_t token, position; // on entry, the position is that of the token whose logits these are
    uint32_t finite;          // 0 when the logits held NaN or infinity
    uint32_t unused;
    uint32_t recent[SAMPLER_RECENT]; // by position; UINT32_MAX is none
} sampler_state;

// GPU memory that the sampler only reads.
typedef struct sampler_settings {
    float temperature, top_p, log_min_p, penalty;
    uint32_t top_k, seed[2], unused;
} sampler_settings;

bool sampler_settings_from(const gnl_sampling *sampling, sampler_settings *settings, gnl_error *error);
// The state at the last of `tokens`.
sampler_state sampler_state_after(const int32_t *tokens, size_t count);

// Adds the kernels that take one row of F32 logits to a token.
void sampler_build(gnl_tensor *logits, gpu_range settings, gpu_range state);
