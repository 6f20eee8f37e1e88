// LoRA's term of a product: its input goes `down` to a few values, and those go `up` to each of its results.
#pragma once

#include "graph/graph.h"

enum {
    LOW_RANK_MAX_OUTPUTS = 4,
    LOW_RANK_COPIES = 16,     // of each value in the exchange, as reads of one line of the cache take turns
    LOW_RANK_PATIENCE = 1024, // reads of the exchange, after which a thread computes a value itself
};

// Adds to `y` each row of `lowered` times each row of `up`. Both are F32, and as wide as the rank, a multiple of 4.
gnl_tensor *op_add_low_rank(gnl_tensor *y, gnl_tensor *lowered, gnl_tensor *up);

typedef struct low_rank_desc {
    uint32_t rank; // a multiple of 4
    // The results are several outputs side by side, each with its own `rank` rows of `down`. Zero past the last.
    uint32_t ends[LOW_RANK_MAX_OUTPUTS];
    uint32_t patience;
} low_rank_desc;

typedef struct low_rank {
    low_rank_desc desc;
    gnl_tensor *down, *up; // weights; and F32, with a row for each result
    gnl_tensor *exchange;  // LOW_RANK_COPIES words of op_exchange for each row of `down`, all its own
} low_rank;

// U32 zeros, through which the workgroups of a dispatch pass each other values.
gnl_tensor *op_exchange(gnl_graph *graph, uint32_t words);
// For one token on a GPU, matmul_stacked's dispatch can add the term too. The first needs no `exchange`.
bool matmul_can_adapt(gnl_tensor *const *weights, uint32_t count, const gnl_tensor *x, const low_rank *term);
gnl_tensor *matmul_adapted(gnl_tensor *const *weights, uint32_t count, gnl_tensor *x, const low_rank *term);
