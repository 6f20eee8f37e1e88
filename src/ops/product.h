// The product with a weight matrix, as ops/experts.c shares it.
#pragma once

#include "ops/low_rank.h"
#include "ops/op.h"

typedef struct product {
    float epsilon; // of a norm that the kernel holds
    // For experts.
    uint32_t chosen, expert_rows, tile_tokens, tile_count;
    bool slotted;       // the input has a part for each chosen expert
    low_rank_desc term; // its rank is 0 without an adapter
} product;

// True when `x` has the rows to fill large tiles. With fewer, tensor cores are slower than the other kernels.
bool product_is_tiled(const gnl_tensor *x);
// `table` is NULL, or a routing's tiles if it has them, or else its choices.
gnl_tensor *product_node(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *table, uint32_t columns, product desc);
// Sets $ROUTED, and with a table defines the functions of ops/experts_product.wgsl.
void product_route(kernel *k, const gnl_tensor *node, const gnl_tensor *table);
// Changes the launch to a workgroup for each tile of tokens and each `rows` rows of its expert.
void product_launch_tiles(kernel *k, const gnl_tensor *node, uint32_t rows);
