// Q6_K: 256 6-bit values, each plus 32, with a signed byte of scale per 16 and one f16 scale d. The file holds 128
// bytes of low nibbles, 64 of high bit pairs, the 16 scales, and d.
#include "base/half.h"
#include "quant/quant.h"

enum { BYTES = 210, HIGH_PAIRS = 128, SCALES = 192, D = 208 };

// Four pieces of 32 values share 64 bytes of nibbles and 32 of pairs.
static unsigned value_of(const uint8_t *block, size_t piece, size_t i) {
    size_t half = piece / 4, quarter = piece % 4;
    unsigned low = block[half * 64 + quarter % 2 * 32 + i] >> (quarter / 2 * 4) & 15U;
    unsigned high = block[HIGH_PAIRS + half * 32 + i] >> (quarter * 2) & 3U;
    return low | high << 4;
}

// Plane 0 has each piece's high 4 bits in Q4_0's order. Plane 1 has a word per 16 values, with the low 2 bits of
// value i in byte i % 4, at bit i / 4 * 2. Planes 2 and 3 are the scales and d.
static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    for (size_t b = 0; b < count; b++, blocks += BYTES) {
        uint8_t nibbles[128], pairs[64];
        for (size_t piece = 0; piece < 8; piece++) {
            uint8_t v[32];
            for (size_t i = 0; i < 32; i++)
                v[i] = (uint8_t)value_of(blocks, piece, i);
            for (size_t i = 0; i < 16; i++)
                nibbles[16 * piece + i] = (uint8_t)(v[i] >> 2 | v[i + 16] >> 2 << 4);
            for (size_t i = 0; i < 8; i++) {
                const uint8_t *column = v + i / 4 * 16 + i % 4;
                pairs[8 * piece + i] =
                    (uint8_t)((column[0] & 3) | (column[4] & 3) << 2 | (column[8] & 3) << 4 | (column[12] & 3) << 6);
            }
        }
        memcpy(planes[0] + sizeof nibbles * b, nibbles, sizeof nibbles);
        memcpy(planes[1] + sizeof pairs * b, pairs, sizeof pairs);
        memcpy(planes[2] + 16 * b, blocks + SCALES, 16);
        memcpy(planes[3] + 2 * b, blocks + D, 2);
    }
}

static void decode(const uint8_t *block, float *values) {
    float d = half_load(block + D);
    for (size_t i = 0; i < 256; i++)
        values[i] = d * (float)(int8_t)block[SCALES + i / 16] * ((float)value_of(block, i / 32, i % 32) - 32);
}

const quant_format quant_q6_k = {
    .name = "Q6_K",
    .shader = "quant/q6_k.wgsl",
    .block_values = 256,
    .block_bytes = BYTES,
    .plane_bytes = {128, 64, 16, 2},
    .integer = true,
    .half_scales = true,
    .repack = repack,
    .decode = decode,
};
