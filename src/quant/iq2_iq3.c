// The IQ2 and IQ3 formats: magnitudes from a codebook, 8 or 4 at a time, and a bit per sign. Every block starts with
// an f16 d, which a 4-bit scale multiplies by 2 * scale + 1 and by a power of two.
#include "quant/bits.h"
#include "quant/quant.h"

enum { IQ2_XXS_BYTES = 66, IQ2_XS_BYTES = 74, IQ2_S_BYTES = 82, IQ3_XXS_BYTES = 98, IQ3_S_BYTES = 110 };

static float scale_of(const uint8_t *block, unsigned scale, float unit) {
    return half_load(block) * (float)(2 * scale + 1) * unit;
}

// Where only 7 signs of 8 are stored, the last one makes their count even.
static unsigned complete(uint32_t signs) {
    unsigned parity = signs &= 127;
    for (unsigned shift = 4; shift; shift /= 2)
        parity ^= parity >> shift;
    return signs | parity << 7;
}

static void decode_entry(const quant_codebook *codebook, unsigned entry, unsigned signs, float scale, float *values) {
    uint8_t magnitudes[8];
    codebook_entry(codebook, entry, magnitudes);
    for (uint32_t i = 0; i < codebook->entry_bytes; i++)
        values[i] = (signs >> i & 1 ? -scale : scale) * (float)magnitudes[i];
}

// ---- IQ2_XXS: per piece, 4 entries, then a word with 4 times 7 signs under the scale ----

static void repack_iq2_xxs(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    gather_field(planes[0], blocks, count, IQ2_XXS_BYTES, (block_field){2, 64});
    gather_field(planes[1], blocks, count, IQ2_XXS_BYTES, (block_field){0, 2});
}

static void decode_iq2_xxs(const uint8_t *block, float *values) {
    for (size_t i = 0; i < 32; i++) {
        const uint8_t *piece = block + 2 + i / 4 * 8;
        uint32_t word = word_load(piece + 4);
        decode_entry(&codebook_iq2_xxs, piece[i % 4], complete(word >> (i % 4 * 7)),
                     scale_of(block, word >> 28, 0.125F), values + 8 * i);
    }
}

const quant_format quant_iq2_xxs = {
    .name = "IQ2_XXS",
    .shader = "quant/iq2_xxs.wgsl",
    .block_values = 256,
    .block_bytes = IQ2_XXS_BYTES,
    .plane_bytes = {64, 2},
    .integer = true,
    .spare_bits = 1,
    .codebook = &codebook_iq2_xxs,
    .repack = repack_iq2_xxs,
    .decode = decode_iq2_xxs,
};

// ---- IQ2_XS: 32 times a 9-bit entry under 7 signs, then a scale per 16 values ----

static void repack_iq2_xs(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    gather_field(planes[0], blocks, count, IQ2_XS_BYTES, (block_field){2, 64});
    gather_field(planes[1], blocks, count, IQ2_XS_BYTES, (block_field){66, 8});
    gather_field(planes[2], blocks, count, IQ2_XS_BYTES, (block_field){0, 2});
}

static void decode_iq2_xs(const uint8_t *block, float *values) {
    for (size_t i = 0; i < 32; i++) {
        uint32_t word = word_load(block + 2 + 2 * i);
        decode_entry(&codebook_iq2_xs, word & 511, complete(word >> 9),
                     scale_of(block, field_at(block + 66, i / 2, 4), 0.125F), values + 8 * i);
    }
}

const quant_format quant_iq2_xs = {
    .name = "IQ2_XS",
    .shader = "quant/iq2_xs.wgsl",
    .block_values = 256,
    .block_bytes = IQ2_XS_BYTES,
    .plane_bytes = {64, 8, 2},
    .integer = true,
    .spare_bits = 1,
    .half_scales = true,
    .codebook = &codebook_iq2_xs,
    .repack = repack_iq2_xs,
    .decode = decode_iq2_xs,
};

// ---- IQ2_S: the low bytes of 32 entries, 256 signs, the entries' high bit pairs, then a scale per 16 values ----

// Per piece, plane 0 has the low bytes and the signs, and plane 1 the high bits and the scales.
static void repack_iq2_s(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    gather_field(planes[2], blocks, count, IQ2_S_BYTES, (block_field){0, 2});
    uint8_t *words = planes[0], *fields = planes[1];
    for (size_t b = 0; b < count; b++, blocks += IQ2_S_BYTES) {
        for (size_t piece = 0; piece < 8; piece++, words += 8) {
            memcpy(words, blocks + 2 + 4 * piece, 4);
            memcpy(words + 4, blocks + 34 + 4 * piece, 4);
            *fields++ = blocks[66 + piece];
            *fields++ = blocks[74 + piece];
        }
    }
}

static void decode_iq2_s(const uint8_t *block, float *values) {
    for (size_t i = 0; i < 32; i++)
        decode_entry(&codebook_iq2_s, block[2 + i] | field_at(block + 66, i, 2) << 8, block[34 + i],
                     scale_of(block, field_at(block + 74, i / 2, 4), 0.125F), values + 8 * i);
}

const quant_format quant_iq2_s = {
    .name = "IQ2_S",
    .shader = "quant/iq2_s.wgsl",
    .block_values = 256,
    .block_bytes = IQ2_S_BYTES,
    .plane_bytes = {64, 16, 2},
    .integer = true,
    .spare_bits = 1,
    .half_scales = true,
    .codebook = &codebook_iq2_s,
    .repack = repack_iq2_s,
    .decode = decode_iq2_s,
};

// ---- IQ3_XXS: 64 entries, then per piece a word with 4 times 7 signs under the scale ----

static void repack_iq3_xxs(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    gather_field(planes[0], blocks, count, IQ3_XXS_BYTES, (block_field){2, 64});
    gather_field(planes[1], blocks, count, IQ3_XXS_BYTES, (block_field){66, 32});
    gather_field(planes[2], blocks, count, IQ3_XXS_BYTES, (block_field){0, 2});
}

static void decode_iq3_xxs(const uint8_t *block, float *values) {
    for (size_t i = 0; i < 64; i++) {
        uint32_t word = word_load(block + 66 + i / 8 * 4);
        decode_entry(&codebook_iq3_xxs, block[2 + i], complete(word >> (i / 2 % 4 * 7)) >> (i % 2 * 4),
                     scale_of(block, word >> 28, 0.25F), values + 4 * i);
    }
}

const quant_format quant_iq3_xxs = {
    .name = "IQ3_XXS",
    .shader = "quant/iq3_xxs.wgsl",
    .block_values = 256,
    .block_bytes = IQ3_XXS_BYTES,
    .plane_bytes = {64, 32, 2},
    .integer = true,
    .spare_bits = 1,
    .codebook = &codebook_iq3_xxs,
    .repack = repack_iq3_xxs,
    .decode = decode_iq3_xxs,
};

// ---- IQ3_S: the low bytes of 64 entries, their high bits, 256 signs, then a scale per piece ----

// Plane 2 has a byte of high bits and a byte of scale per piece.
static void repack_iq3_s(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    gather_field(planes[0], blocks, count, IQ3_S_BYTES, (block_field){2, 64});
    gather_field(planes[1], blocks, count, IQ3_S_BYTES, (block_field){74, 32});
    gather_field(planes[3], blocks, count, IQ3_S_BYTES, (block_field){0, 2});
    uint8_t *fields = planes[2];
    for (size_t b = 0; b < count; b++, blocks += IQ3_S_BYTES) {
        for (size_t piece = 0; piece < 8; piece++) {
            *fields++ = blocks[66 + piece];
            *fields++ = (uint8_t)field_at(blocks + 106, piece, 4);
        }
    }
}

static void decode_iq3_s(const uint8_t *block, float *values) {
    for (size_t i = 0; i < 64; i++)
        decode_entry(&codebook_iq3_s, block[2 + i] | field_at(block + 66, i, 1) << 8, field_at(block + 74, i, 4),
                     scale_of(block, field_at(block + 106, i / 8, 4), 1), values + 4 * i);
}

const quant_format quant_iq3_s = {
    .name = "IQ3_S",
    .shader = "quant/iq3_s.wgsl",
    .block_values = 256,
    .block_bytes = IQ3_S_BYTES,
    .plane_bytes = {64, 32, 16, 2},
    .integer = true,
    .spare_bits = 3,
    .codebook = &codebook_iq3_s,
    .repack = repack_iq3_s,
    .decode = decode_iq3_s,
};
