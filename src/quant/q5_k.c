// Q5_K: the header of k_header.h, 32 bytes whose bit p is the top bit of a value of piece p, then 256 low nibbles.
#include "quant/five_bits.h"
#include "quant/k_header.h"
#include "quant/quant.h"

enum { BYTES = 176, TOPS = K_HEADER_BYTES, NIBBLES = 48 };

// A piece's values 4j to 4j + 3.
static inline uint32_t four_values(const uint8_t *block, size_t piece, size_t j) {
    return k_nibbles(block + NIBBLES, piece, j) | (word_load(block + TOPS + 4 * j) >> piece & EVERY_BYTE(1)) << 4;
}

static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    uint8_t *most = planes[0], *rest = planes[1];
    for (size_t b = 0; b < count; b++, blocks += BYTES) {
        for (size_t piece = 0; piece < 8; piece++, most += 16, rest += 4) {
            uint32_t values[8];
            for (size_t j = 0; j < 8; j++)
                values[j] = four_values(blocks, piece, j);
            store_five_bits(most, rest, values);
        }
        store_k_header(planes[2] + K_HEADER_BYTES * b, blocks);
    }
}

static void decode(const uint8_t *restrict block, float *values) {
    for (size_t piece = 0; piece < 8; piece++)
        for (size_t i = 0; i < 32; i++)
            *values++ = k_value(block, piece, four_values(block, piece, i / 4) >> (i % 4 * 8) & 31);
}

const quant_format quant_q5_k = {
    .name = "Q5_K",
    .shader = "quant/q5_k.wgsl",
    .block_values = 256,
    .block_bytes = BYTES,
    .plane_bytes = {128, 32, K_HEADER_BYTES},
    .integer = true,
    .offsets = 1,
    .repack = repack,
    .decode = decode,
};
