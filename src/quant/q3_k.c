// Q3_K: 256 3-bit values, each plus 4, with a 6-bit scale per 16, plus 32, and one f16 scale d. The file holds 32
// bytes whose bit p is the top bit of a value of piece p, 64 of low bit pairs, 12 of scales, and d.
#include "quant/bits.h"
#include "quant/quant.h"

enum { BYTES = 110, PAIRS = 32, SCALES = 96, D = 108 };

// Scales 4j to 4j + 3.
static inline uint32_t four_scales(const uint8_t *block, size_t j) {
    uint32_t low = word_load(block + SCALES + j % 2 * 4) >> (j / 2 * 4),
             high = word_load(block + SCALES + 8) >> (2 * j);
    return (low & EVERY_BYTE(15)) | (high & EVERY_BYTE(3)) << 4;
}

// A piece's values 4j to 4j + 3.
static inline uint32_t four_values(const uint8_t *block, size_t piece, size_t j) {
    uint32_t low = word_load(block + PAIRS + piece / 4 * 32 + 4 * j) >> (piece % 4 * 2);
    return (low & EVERY_BYTE(3)) | (word_load(block + 4 * j) >> piece & EVERY_BYTE(1)) << 2;
}

// d as an f32 that undoes the shader's shifts; a byte per piece, with its first signed scale over the low 2 bits of
// its second; and a nibble per piece, with the rest of its second. The first piece is at the top of each word.
static void store_header(uint8_t *out, const uint8_t *block) {
    uint32_t bytes[2] = {0}, nibbles = 0;
    for (size_t j = 0; j < 4; j++) {
        uint32_t scales = four_scales(block, j) ^ EVERY_BYTE(32);
        uint32_t joined = (scales & 0x003f003f) << 2 | (scales >> 8 & 0x00030003);
        bytes[j / 2] = bytes[j / 2] << 16 | (joined & 255) << 8 | joined >> 16;
        nibbles = nibbles << 8 | (scales >> 6 & 0xf0) | scales >> 26;
    }
    word_store(out, float_bits(half_load(block + D) * 0x1p-31F));
    memcpy(out + 4, bytes, sizeof bytes);
    word_store(out + 12, nibbles);
}

// A piece is three words of signed values: two in plane 0, and one in plane 1. The top 6 bits of a byte hold a value
// from the first 12 over one from the next 12, and the last 8 are cut up to fill the bits below.
static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    uint8_t *most = planes[0], *rest = planes[1];
    for (size_t b = 0; b < count; b++, blocks += BYTES) {
        for (size_t piece = 0; piece < 8; piece++, most += 8, rest += 4) {
            uint32_t v[8];
            for (size_t j = 0; j < 8; j++)
                v[j] = four_values(blocks, piece, j) ^ EVERY_BYTE(4);
            word_store(most, v[0] << 5 | v[3] << 2 | (v[6] >> 1 & EVERY_BYTE(3)));
            word_store(most + 4, v[1] << 5 | v[4] << 2 | (v[7] >> 1 & EVERY_BYTE(3)));
            word_store(rest, v[2] << 5 | v[5] << 2 | (v[7] & EVERY_BYTE(1)) << 1 | (v[6] & EVERY_BYTE(1)));
        }
        store_header(planes[2] + 16 * b, blocks);
    }
}

static void decode(const uint8_t *restrict block, float *values) {
    for (size_t i = 0; i < 256; i++) {
        float scale = (float)(four_scales(block, i / 64) >> (i / 16 % 4 * 8) & 63) - 32;
        float value = (float)(four_values(block, i / 32, i / 4 % 8) >> (i % 4 * 8) & 7) - 4;
        values[i] = half_load(block + D) * scale * value;
    }
}

const quant_format quant_q3_k = {
    .name = "Q3_K",
    .shader = "quant/q3_k.wgsl",
    .block_values = 256,
    .block_bytes = BYTES,
    .plane_bytes = {64, 32, 16},
    .integer = true,
    .half_scales = true,
    .repack = repack,
    .decode = decode,
};
