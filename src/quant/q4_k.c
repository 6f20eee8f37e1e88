// Q4_K: the header of k_header.h, then 256 nibbles.
#include "quant/k_header.h"
#include "quant/quant.h"

enum { BYTES = 144, NIBBLES = K_HEADER_BYTES };

// Plane 0 has each piece's nibbles in Q4_0's order.
static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    for (size_t b = 0; b < count; b++, blocks += BYTES) {
        uint32_t words[8][4];
        for (size_t piece = 0; piece < 8; piece++)
            for (size_t j = 0; j < 4; j++)
                words[piece][j] = k_nibbles(blocks + NIBBLES, piece, j) | k_nibbles(blocks + NIBBLES, piece, j + 4)
                                                                              << 4;
        memcpy(planes[0] + sizeof words * b, words, sizeof words);
        store_k_header(planes[1] + K_HEADER_BYTES * b, blocks);
    }
}

static void decode(const uint8_t *restrict block, float *values) {
    for (size_t piece = 0; piece < 8; piece++)
        for (size_t i = 0; i < 32; i++)
            *values++ = k_value(block, piece, k_nibbles(block + NIBBLES, piece, i / 4) >> (i % 4 * 8) & 15);
}

const quant_format quant_q4_k = {
    .name = "Q4_K",
    .shader = "quant/q4_k.wgsl",
    .block_values = 256,
    .block_bytes = BYTES,
    .plane_bytes = {128, K_HEADER_BYTES},
    .integer = true,
    .spare_bits = 3,
    .offsets = 1,
    .repack = repack,
    .decode = decode,
};
