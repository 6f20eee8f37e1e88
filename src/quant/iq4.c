// IQ4_NL and IQ4_XS: nibbles that stand for 16 unevenly spaced levels. IQ4_NL is an f16 scale and 32 nibbles. IQ4_XS
// is an f16 d, a 6-bit scale per piece, plus 32 (8 high bit pairs, then 8 low nibbles), and 8 pieces of nibbles.
#include "quant/bits.h"
#include "quant/quant.h"

enum { NL_BYTES = 18, XS_BYTES = 136, XS_NIBBLES = 8 };

// From ggml. iq4_levels.wgsl computes the same.
static const int8_t levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static void decode_piece(const uint8_t *nibbles, float scale, float *values) {
    for (size_t i = 0; i < 32; i++)
        values[i] = scale * (float)levels[split_nibble(nibbles, i)];
}

static void repack_nl(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    for (size_t b = 0; b < count; b++)
        store_bit_planes(planes[0] + 16 * b, blocks + NL_BYTES * b + 2);
    gather_field(planes[1], blocks, count, NL_BYTES, (block_field){0, 2});
}

static void decode_nl(const uint8_t *block, float *values) {
    decode_piece(block + 2, half_load(block), values);
}

static int xs_scale(const uint8_t *block, size_t piece) {
    return (int)(field_at(block + 2, piece, 2) << 4 | field_at(block + 4, piece, 4)) - 32;
}

// Plane 1 has a word per two pieces: d, then their scales as signed bytes, the second piece's first.
static void repack_xs(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    uint8_t *bits = planes[0], *header = planes[1];
    for (size_t b = 0; b < count; b++, blocks += XS_BYTES) {
        for (size_t piece = 0; piece < 8; piece++, bits += 16)
            store_bit_planes(bits, blocks + XS_NIBBLES + 16 * piece);
        for (size_t piece = 0; piece < 8; piece += 2, header += 4) {
            memcpy(header, blocks, 2);
            header[2] = (uint8_t)xs_scale(blocks, piece + 1);
            header[3] = (uint8_t)xs_scale(blocks, piece);
        }
    }
}

static void decode_xs(const uint8_t *block, float *values) {
    for (size_t piece = 0; piece < 8; piece++)
        decode_piece(block + XS_NIBBLES + 16 * piece, half_load(block) * (float)xs_scale(block, piece),
                     values + 32 * piece);
}

const quant_format quant_iq4_nl = {
    .name = "IQ4_NL",
    .shader = "quant/iq4_nl.wgsl",
    .block_values = 32,
    .block_bytes = NL_BYTES,
    .plane_bytes = {16, 2},
    .integer = true,
    .repack = repack_nl,
    .decode = decode_nl,
};

const quant_format quant_iq4_xs = {
    .name = "IQ4_XS",
    .shader = "quant/iq4_xs.wgsl",
    .block_values = 256,
    .block_bytes = XS_BYTES,
    .plane_bytes = {128, 16},
    .integer = true,
    .repack = repack_xs,
    .decode = decode_xs,
};
