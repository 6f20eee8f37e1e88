// Q4_1: an f16 scale, an f16 offset, then 32 unsigned nibbles.
#include "quant/bits.h"
#include "quant/quant.h"

enum { BYTES = 20, NIBBLES = 4 };

static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    gather_field(planes[0], blocks, count, BYTES, (block_field){NIBBLES, 16});
    gather_field(planes[1], blocks, count, BYTES, (block_field){0, 4});
}

static void decode(const uint8_t *block, float *values) {
    float scale = half_load(block), offset = half_load(block + 2);
    for (size_t i = 0; i < 32; i++)
        values[i] = scale * (float)split_nibble(block + NIBBLES, i) + offset;
}

const quant_format quant_q4_1 = {
    .name = "Q4_1",
    .shader = "quant/q4_1.wgsl",
    .block_values = 32,
    .block_bytes = BYTES,
    .plane_bytes = {16, 4},
    .integer = true,
    .spare_bits = 3,
    .offsets = 1,
    .repack = repack,
    .decode = decode,
};
