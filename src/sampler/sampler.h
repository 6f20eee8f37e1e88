// Picks the next tokens on the GPU, so that the next step can be queued before the host has seen them.
// Each sequence has a slot, with its settings and its state.
#pragma once

#include "graph/graph.h"
#include "gunnel.h"

enum { SAMPLER_RECENT = 64 };

#define SAMPLER_NO_TARGET UINT32_MAX
#define SAMPLER_NOT_FINITE UINT32_MAX

typedef struct sampler {
    gnl_device *device;
    uint32_t vocabulary, slots, rows;
    gpu_range settings; // for each slot, a sampler_settings and a bit for each token that is allowed
    gpu_range state;    // for each slot, a sampler_state, a number to add to each logit, and a bit for each token seen
    gpu_range results;  // for each row, its token or SAMPLER_NOT_FINITE
} sampler;

// A plain cache's decode step reads its token and position from here.
typedef struct sampler_state {
    uint32_t token, position; // on entry, the position is that of the token whose logits these are
    uint32_t unused[2];
    uint32_t recent[SAMPLER_RECENT]; // by position; UINT32_MAX is none
} sampler_state;

typedef struct sampler_settings {
    float temperature, top_p, log_min_p, penalty;
    uint32_t top_k, seed[2], adjusted;
    float presence, frequency;
    uint32_t masked, unused;
} sampler_settings;

// The most slots and rows that the device's bindings hold.
uint32_t sampler_most_rows(const gpu_caps *caps, uint32_t vocabulary);
// Sets the sizes of the ranges, and leaves their buffers to the caller.
sampler sampler_lay_out(gnl_device *device, uint32_t vocabulary, uint32_t slots, uint32_t rows);

bool sampler_settings_from(const gnl_sampling *sampling, sampler_settings *settings, gnl_error *error);

static inline uint32_t sampler_mask_words(uint32_t vocabulary) {
    return (vocabulary + 31) / 32;
}

// `mask` is read if the settings are `masked`.
bool sampler_write_settings(const sampler *s, uint32_t slot, const sampler_settings *settings, const uint32_t *mask,
                            gnl_error *error);
// Puts the slot at the last of `tokens`.
bool sampler_write_state(const sampler *s, uint32_t slot, const int32_t *tokens, size_t count, gnl_error *error);
// For settings that are `adjusted`: the biases, and the penalties for the reply so far.
bool sampler_write_adjustments(const sampler *s, uint32_t slot, const sampler_settings *settings,
                               const gnl_bias *biases, size_t bias_count, const int32_t *reply, size_t reply_length,
                               gnl_error *error);

// A row that drafts what lies `ahead` tokens past its slot's position. It leaves the slot's state as it is.
static inline uint32_t sampler_draft_target(uint32_t slot, uint32_t ahead) {
    return (ahead + 1) << 16 | slot;
}

// Adds the kernels that take each row of F32 logits to a token. A row's target is its slot, a sampler_draft_target or
// SAMPLER_NO_TARGET.
void sampler_build(const sampler *s, gnl_tensor *logits, gnl_tensor *targets);
// The `given` tokens, with each UINT32_MAX replaced by the token that was sampled last in that row's slot.
gnl_tensor *sampler_tokens(const sampler *s, gnl_tensor *given, gnl_tensor *slots);
