// Mixtures of experts, routed on the GPU.
//
// A matrix holds its experts one after another. A token's results from its chosen experts lie side by side in its
// row, so a lone token needs only matvecs that look up their rows. A batch is first sorted by expert into tiles.
#pragma once

#include "graph/graph.h"

enum { EXPERTS_MAX = 1024, EXPERTS_MAX_CHOSEN = 32 };

typedef struct routing_desc {
    uint32_t chosen;       // experts per token
    bool normalized;       // the softmax is over the chosen experts, not over all
    uint32_t first, count; // the experts at hand; the others get a weight of 0
    gnl_tensor *scales;    // if set, F32: a factor for the weight of each expert of all
} routing_desc;

typedef struct routing {
    routing_desc desc;
    gnl_tensor *choices; // U32, for each token: its experts counted from `first`, then the f32 bits of their weights
    gnl_tensor *tiles;   // see ops/experts_sort.wgsl; NULL for a few tokens
    uint32_t tile_tokens, tile_count;
} routing;

// Chooses the experts with the highest `logits`, the earlier of equal ones. An index of UINT32_MAX marks padding.
routing op_route(gnl_tensor *logits, gnl_tensor *indices, routing_desc desc);

// Adds the tiles of a batch to a routing that has its choices, out of `experts` in all.
void routing_sort(routing *route, gnl_tensor *indices, uint32_t experts);

// Each row of `x` times each of its experts.
gnl_tensor *op_experts_in(gnl_tensor *weights, gnl_tensor *x, const routing *route);

typedef struct expert_glu {
    // With a limit, it is (up + 1) * gate * sigmoid(sharpness * gate), of inputs cut to the limit. Otherwise SwiGLU.
    float limit, sharpness;
    bool gelu; // with no limit: GeGLU, in the form with tanh
} expert_glu;

// Joins two results of op_experts_in, and applies the experts' weights. `biases` is NULL, or one row with all of the
// gate's and then all of the other's.
gnl_tensor *op_experts_glu(gnl_tensor *gate, gnl_tensor *up, gnl_tensor *biases, const routing *route, expert_glu glu);

// The sum of each expert's part of `x` times that expert. `biases` may be NULL, and counts by the experts' weights.
gnl_tensor *op_experts_out(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *biases, const routing *route);
