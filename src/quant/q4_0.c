// Q4_0: an f16 scale, then 16 bytes. Byte i holds value i in its low nibble and value i + 16 in its high one,
// each plus 8.
#include "base/half.h"
#include "quant/quant.h"

enum { BYTES = 18 };

// With their top bits flipped, the nibbles are signed.
static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    uint8_t *nibbles = planes[0], *scales = planes[1];
    for (size_t b = 0; b < count; b++, blocks += BYTES) {
        uint64_t words[2];
        memcpy(words, blocks + 2, sizeof words);
        words[0] ^= 0x8888888888888888U;
        words[1] ^= 0x8888888888888888U;
        memcpy(nibbles + 16 * b, words, sizeof words);
        memcpy(scales + 2 * b, blocks, 2);
    }
}

static void decode(const uint8_t *block, float *values) {
    float scale = half_load(block);
    for (int i = 0; i < 16; i++) {
        values[i] = scale * (float)((block[2 + i] & 15) - 8);
        values[i + 16] = scale * (float)((block[2 + i] >> 4) - 8);
    }
}

static unsigned nibble(float scaled) {
    float shifted = scaled + 8.5F;
    if (shifted >= 15)
        return 15;
    return shifted > 0 ? (unsigned)shifted : 0;
}

// The value of largest magnitude becomes -8, the end of the range that has no mirror.
static void encode(const float *values, uint8_t *block) {
    float extreme = 0;
    for (int i = 0; i < 32; i++)
        if (fabsf(values[i]) > fabsf(extreme) || isnan(values[i]))
            extreme = values[i];
    float scale = extreme / -8, inverse = scale != 0 ? 1 / scale : 0;
    half_store(block, scale);
    for (int i = 0; i < 16; i++)
        block[2 + i] = (uint8_t)(nibble(values[i] * inverse) | nibble(values[i + 16] * inverse) << 4);
}

const quant_format quant_q4_0 = {
    .name = "Q4_0",
    .shader = "quant/q4_0.wgsl",
    .block_values = 32,
    .block_bytes = BYTES,
    .plane_bytes = {16, 2},
    .integer = true,
    .quick = true,
    .repack = repack,
    .decode = decode,
    .encode = encode,
};
