// Kernels for tensor cores, which WGSL reaches through subgroup matrices.
#pragma once

#include "ops/product.h"

// Defines the types of ops/cores.wgsl, for a workgroup of `teams` times the largest subgroup.
void cores_define(kernel *k, uint32_t teams);

// True when the device has a tile for this product, and the tokens to use it.
bool cores_suit_product(const gnl_tensor *weights, const gnl_tensor *x, product desc);
// As product_node.
gnl_tensor *cores_product(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *table, uint32_t columns, product desc);

// The same for attention with many queries.
bool cores_suit_attention(const gnl_tensor *queries, uint32_t head_size);
// How many workgroups should share a long run of keys.
uint32_t cores_attention_splits(const gnl_tensor *queries, uint32_t head_size);
// Call it after ops/attention_keys.wgsl is defined.
void cores_generate_attention(kernel *k, const gnl_tensor *queries, uint32_t head_size, uint32_t splits);

// The input of the products: see ops/scaled_halves.wgsl. The width of `x` is a multiple of 8.
gnl_tensor *scaled_halves(gnl_tensor *x);
