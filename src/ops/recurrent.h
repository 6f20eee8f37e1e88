// Operations that carry a state from token to token.
//
// A state is an F32 tensor with a row per slot. Each sequence has a live slot, which every step leaves up to date, and
// the others hold snapshots. A step's rows have consecutive `indices`, unless they are `apart`, followed by any number
// of UINT32_MAX. Position 0 starts from zeros, whatever the state holds.
#pragma once

#include "graph/graph.h"

enum { STATE_KEEPS = 4, CONVOLUTION_MAX_TAPS = 8 };

// Tells the kernels where to resume and what to keep, so that neither costs a dispatch. Zero does neither.
typedef struct state_route {
    uint32_t resume_position, resume_slot; // a step that starts at this position reads this slot
    uint32_t live_slot, unused;
    // The state before each of these positions goes to a slot, which is neither 0 nor `resume_slot`.
    uint32_t keep_before[STATE_KEEPS], keep_slot[STATE_KEEPS];
} state_route;

typedef struct recurrence {
    gnl_tensor *state, *indices;
    gnl_tensor *route; // U32: a state_route, or if the rows are `apart`, the live slot of each
    bool apart;        // each row is the next token of another sequence
} recurrence;

// A causal convolution of each column by itself. `taps` is one row, with each column's taps side by side, the latest
// token's last. A slot of the state is as long as `taps`.
gnl_tensor *op_convolve(gnl_tensor *x, gnl_tensor *taps, recurrence memory);

typedef struct delta_net_desc {
    uint32_t key_heads, key_size;     // the size is a multiple of 16, up to 256
    uint32_t value_heads, value_size; // the size is a power of two from 32 to 256
    uint32_t taps;
    bool tiled;     // value head h has key head h % key_heads; otherwise neighbours share one
    bool log_rates; // a rate is stored as the log of its negative
    float epsilon;
} delta_net_desc;

// Where each part starts, and the sizes of the whole.
typedef struct delta_net_layout {
    uint32_t channels;                            // of the input: queries, keys, values
    uint32_t norm, biases, rates, constant_count; // in the constants, after the convolution's taps
    uint32_t matrices, state_size;                // in a slot of the state, after the convolution's
} delta_net_layout;

bool delta_net_is_supported(delta_net_desc desc);
delta_net_layout delta_net_lay_out(delta_net_desc desc);

// Gated DeltaNet (Yang et al., 2024). Convolves `x` and takes its SiLU, as queries, keys and values. Then for each
// value head, with queries and keys scaled to length 1,
//
//     S *= exp(rate * softplus(alpha + bias))
//     S += k (sigmoid(beta) * (v - k S))
//
// and the result is the RMS norm of q S / sqrt(key_size), times the norm's weight.
gnl_tensor *op_delta_net(gnl_tensor *x, gnl_tensor *alpha, gnl_tensor *beta, gnl_tensor *constants, recurrence memory,
                         delta_net_desc desc);
