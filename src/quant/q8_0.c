// Q8_0: an f16 scale, then 32 signed bytes.
#include "base/half.h"
#include "quant/quant.h"

enum { BYTES = 34 };

static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    uint8_t *low = planes[0], *high = planes[1], *scales = planes[2];
    for (size_t b = 0; b < count; b++, blocks += BYTES) {
        memcpy(low + 16 * b, blocks + 2, 16);
        memcpy(high + 16 * b, blocks + 18, 16);
        memcpy(scales + 2 * b, blocks, 2);
    }
}

static void decode(const uint8_t *block, float *values) {
    float scale = half_load(block);
    for (int i = 0; i < 32; i++)
        values[i] = scale * (float)(int8_t)block[2 + i];
}

static void encode(const float *values, uint8_t *block) {
    float largest = 0;
    for (int i = 0; i < 32; i++)
        if (fabsf(values[i]) > largest || isnan(values[i]))
            largest = fabsf(values[i]);
    float scale = largest / 127, inverse = scale != 0 ? 1 / scale : 0;
    half_store(block, scale);
    for (int i = 0; i < 32; i++)
        block[2 + i] = (uint8_t)lroundf(values[i] * inverse);
}

const quant_format quant_q8_0 = {
    .name = "Q8_0",
    .shader = "quant/q8_0.wgsl",
    .block_values = 32,
    .block_bytes = BYTES,
    .plane_bytes = {16, 16, 2},
    .integer = true,
    .repack = repack,
    .decode = decode,
    .encode = encode,
};
