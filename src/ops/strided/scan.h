// Linear recurrences, which keep a matrix S for each head and read y = scale * S q from it at each token.
#pragma once

#include "graph/graph.h"

// The numbers are those in scan.wgsl.
typedef enum scan_kind {
    // Mamba. With t = softplus(rate): S = S exp(t decay) + t v k. `extra` is I32, and picks each sequence's state.
    SCAN_SELECTIVE,
    SCAN_RWKV6, // S = S decay + v k, but y reads the old S plus v k rate
    SCAN_GATED, // S = S decay + v k; it has no rate
    SCAN_RWKV7, // S = S decay + v k + (S rate) extra
    SCAN_DELTA, // S = S exp(decay), then S += rate (v - S k) k
} scan_kind;

enum { SCAN_MAX_SIZE = 512 };

// Inputs are [size, heads, tokens, sequences], but `v` has `channels` columns. The others repeat to fill that shape.
// States are [size, channels, heads, sequences]; RWKV6 and GATED keep them transposed. `size` is a multiple of 4.
typedef struct scan_desc {
    scan_kind kind;
    gnl_tensor *state, *q, *k, *v, *decay, *rate, *extra;
    float scale;
    uint32_t snapshots; // at least 1
} scan_desc;

// One row: every y, shaped like `v`, then the states after the last `snapshots` tokens, the latest first.
gnl_tensor *tensor_scan(scan_desc desc);
