// Q2_K: a byte per 16 values, with a scale under a minimum; 256 bit pairs; then f16 d and dmin. A value is
// d * scale * pair - dmin * minimum.
#include "quant/bits.h"
#include "quant/quant.h"

enum { BYTES = 84, PAIRS = 16, D = 80 };

static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    for (size_t b = 0; b < count; b++)
        store_pairs(planes[0] + 64 * b, blocks + BYTES * b + PAIRS);
    gather_field(planes[1], blocks, count, BYTES, (block_field){0, 16});
    gather_field(planes[2], blocks, count, BYTES, (block_field){D, 4});
}

static void decode(const uint8_t *block, float *values) {
    float d = half_load(block + D), dmin = half_load(block + D + 2);
    for (size_t i = 0; i < 256; i++) {
        unsigned fields = block[i / 16];
        values[i] = d * (float)(fields & 15) * (float)shared_pair(block + PAIRS, i) - dmin * (float)(fields >> 4);
    }
}

const quant_format quant_q2_k = {
    .name = "Q2_K",
    .shader = "quant/q2_k.wgsl",
    .block_values = 256,
    .block_bytes = BYTES,
    .plane_bytes = {64, 16, 4},
    .integer = true,
    .spare_bits = 5,
    .half_scales = true,
    .offsets = 2,
    .repack = repack,
    .decode = decode,
};
