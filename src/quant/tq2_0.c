// TQ2_0: 256 bit pairs, each a value plus 1, then an f16 scale.
#include "quant/bits.h"
#include "quant/quant.h"

enum { BYTES = 66, SCALE = 64 };

static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    for (size_t b = 0; b < count; b++)
        store_pairs(planes[0] + 64 * b, blocks + BYTES * b);
    gather_field(planes[1], blocks, count, BYTES, (block_field){SCALE, 2});
}

static void decode(const uint8_t *block, float *values) {
    float scale = half_load(block + SCALE);
    for (size_t i = 0; i < 256; i++)
        values[i] = scale * ((float)shared_pair(block, i) - 1);
}

const quant_format quant_tq2_0 = {
    .name = "TQ2_0",
    .shader = "quant/tq2_0.wgsl",
    .block_values = 256,
    .block_bytes = BYTES,
    .plane_bytes = {64, 2},
    .integer = true,
    .spare_bits = 5,
    .offsets = 1,
    .repack = repack,
    .decode = decode,
};
