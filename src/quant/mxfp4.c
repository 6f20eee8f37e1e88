// MXFP4: a power of two as an exponent byte, then 32 floats of 4 bits (E2M1).
#include "quant/bits.h"
#include "quant/quant.h"

enum { BYTES = 17 };

static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    for (size_t b = 0; b < count; b++)
        store_bit_planes(planes[0] + 16 * b, blocks + BYTES * b + 1);
    gather_field(planes[1], blocks, count, BYTES, (block_field){0, 1});
}

static void decode(const uint8_t *block, float *values) {
    // Doubled, which makes them whole.
    static const int8_t levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    float scale = ldexpf(1, block[0] - 128);
    for (size_t i = 0; i < 32; i++)
        values[i] = scale * (float)levels[split_nibble(block + 1, i)];
}

const quant_format quant_mxfp4 = {
    .name = "MXFP4",
    .shader = "quant/mxfp4.wgsl",
    .block_values = 32,
    .block_bytes = BYTES,
    .plane_bytes = {16, 1},
    .integer = true,
    .repack = repack,
    .decode = decode,
};
