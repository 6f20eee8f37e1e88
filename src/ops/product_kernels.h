// The kernels that ops/matmul.c chooses from. It has defined the weights, the activations and any routing by then.
#pragma once

#include "ops/ops.h"
#include "ops/product.h"

typedef struct product_job {
    const gnl_tensor *node, *norm_weight;        // the second only when the kernel holds the norm
    const gnl_tensor *below[MATMUL_MAX_STACKED]; // the matrices under the first, and then NULL
    const product *desc;
    const quant_format *format;
    uint32_t rows, tokens, matrices; // rows are of each matrix
    uint32_t pieces, piece_values;   // what a result sums over
    bool packed;                     // the activations are signed bytes
    bool routed;
    bool ends_norm; // they come from ops/norm_input.wgsl
} product_job;

// The last sources of a product with a low-rank term.
enum { TERM_EXCHANGE, TERM_DOWN, TERM_UP, TERM_SOURCES };

enum { MATVEC_MAX_TOKENS = 4, FEW_MAX_TILE = 16, FEW_MAX_TOKENS = 64 };

// `x` in the order of ops/interleave.wgsl.
gnl_tensor *product_interleave(gnl_tensor *x);
extern const op op_interleave;

// The shared memory that a matvec needs to hold the norm of its input.
uint32_t matvec_norm_bytes(uint32_t columns, bool packed);
// The workgroups, of so many teams, that one matrix's term adds to a matvec.
uint32_t low_rank_groups(const product_job *job, uint32_t teams);
// Defines ops/matvec_low_rank.wgsl for each matrix.
void low_rank_define(kernel *k, const product_job *job);
void product_generate_matvec(kernel *k, const product_job *job);
void product_generate_few(kernel *k, const product_job *job);
void product_generate_tiled(kernel *k, const product_job *job);

// A workgroup of `across` by `down` threads. Each has 4 rows of `quads` weight quads for `tokens` tokens.
typedef struct thread_tile {
    uint32_t across, down, quads, tokens;
    uint32_t depth; // pieces staged at a time
} thread_tile;

// Expands ops/matmul.wgsl, which says what the two templates must define.
void product_expand_tiled(kernel *k, thread_tile t, const char *operands, const char *find_tile);
