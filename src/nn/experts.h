// A feed-forward block that sends each token to a few of many experts, and maybe to one that all tokens share.
#pragma once

#include "nn/layers.h"
#include "ops/experts.h"

typedef struct nn_experts_desc {
    nn_name router;
    const char *module; // where a folder's layer keeps the experts
    nn_name scales;     // if named, a vector with a factor for each expert's result
    uint32_t count, chosen, width, hidden;
    uint32_t shared_hidden; // 0 without a shared expert
    bool normalized;        // see routing_desc
    bool biased;
    bool interleaved; // stored as in gpt-oss's folders: gate and up take turns row by row, and floats are transposed
    expert_glu glu;
} nn_experts_desc;

// Experts that are too many for a binding come in parts, each a mixture of its own. Their results add up.
typedef struct nn_experts_part {
    uint32_t first, count;
    const nn_matrix *gate, *up, *down;
    const nn_matrix *in_biases, *out_biases; // may be NULL
} nn_experts_part;

typedef struct nn_experts_weights {
    nn_experts_desc desc;
    nn_linear router; // and the shared expert's gate
    nn_feed_forward shared;
    const nn_matrix *scales; // may be NULL
    nn_experts_part *parts;
    uint32_t part_count;
} nn_experts_weights;

// Under Qwen's names, with normalized weights and no shared expert.
nn_experts_desc nn_experts_settings(nn_loader *loader, uint32_t width);
// The same, under another name for config.json's experts per token.
nn_experts_desc nn_experts_settings_with(nn_loader *loader, uint32_t width, const char *chosen_key);
nn_experts_weights nn_load_experts(nn_loader *loader, const nn_experts_desc *desc);
gnl_tensor *nn_experts(nn_builder *b, const nn_experts_weights *weights, gnl_tensor *x);
// The routed experts alone, by the router's `scores`. Their result is added to `sum`, unless that is NULL.
gnl_tensor *nn_route(nn_builder *b, const nn_experts_weights *weights, gnl_tensor *scores, gnl_tensor *x,
                     gnl_tensor *sum);
