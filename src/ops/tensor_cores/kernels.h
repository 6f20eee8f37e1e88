// Kernels for tensor cores, which WGSL reaches through subgroup matrices.
#pragma once

#include "ops/attention_kernels.h"
#include "ops/product.h"

// Defines the types of ops/tensor_cores/matrices.wgsl, for a workgroup of `teams` times the largest subgroup.
void tensor_cores_define(kernel *k, uint32_t teams);

// True when the device has a tile for this product, and the tokens to use it.
bool tensor_cores_suit_product(const gnl_tensor *weights, const gnl_tensor *x, product desc);
// As product_node.
gnl_tensor *tensor_cores_product(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *table, uint32_t columns, product desc);

// A workgroup's teams stand `across` by `down`, and share `rows` weight rows, of both matrices if there are two.
typedef struct product_tile {
    uint32_t tokens, rows, down, across;
} product_tile;

enum {
    PRODUCT_STEP = 64, // columns staged at a time
    PRODUCT_TILES = 10,
};

// The wide ones first, and of those the tall ones.
extern const product_tile product_tiles[PRODUCT_TILES];
bool tensor_cores_fit_product(const gpu_caps *caps, const quant_format *format, product_tile t);
// Expands ops/tensor_cores/matmul.wgsl, which says what the two templates must define. Call it after
// tensor_cores_define.
void tensor_cores_expand_product(kernel *k, product_tile t, const char *operands, const char *find_tile);

// True when the device has a tile for this attention, and the queries to use it.
bool tensor_cores_suit_attention(const gpu_caps *caps, attention_size size);
// How many workgroups should share a long run of keys.
uint32_t tensor_cores_attention_splits(const gpu_caps *caps, attention_size size);
// Launches, and expands ops/tensor_cores/attention.wgsl. Call it after the operands that that lists are defined.
void tensor_cores_generate_attention(kernel *k, attention_size size, uint32_t splits);

// The input of the products: see ops/tensor_cores/scaled_halves.wgsl. The width of `x` is a multiple of 8.
// `choices` is NULL, or the routing's if `x` has a slot for each chosen expert.
gnl_tensor *scaled_halves(gnl_tensor *x, gnl_tensor *choices);
