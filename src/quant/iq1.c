// IQ1_S and IQ1_M: 8 values of -1, 0 or 1 from a codebook, all moved up or down by an eighth. An 11-bit entry has its
// low byte apart from its high bits. A 3-bit scale multiplies the block's f16 d by 2 * scale + 1.
#include "quant/bits.h"
#include "quant/quant.h"

enum { S_BYTES = 50, M_BYTES = 56, M_NIBBLES = 32, M_SCALES = 48 };

static unsigned short_load(const uint8_t *bytes) {
    return bytes[0] | (unsigned)bytes[1] << 8;
}

static void decode_entry(unsigned entry, bool down, float scale, float *values) {
    uint8_t levels[8];
    codebook_entry(&codebook_iq1, entry, levels);
    for (size_t i = 0; i < 8; i++)
        values[i] = scale * ((float)(levels[i] - (down ? 129 : 127)) / 8);
}

// ---- IQ1_S: d, 32 low bytes, then per piece 4 times 3 high bits, the scale and the direction ----

static void repack_s(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    gather_field(planes[0], blocks, count, S_BYTES, (block_field){2, 32});
    gather_field(planes[1], blocks, count, S_BYTES, (block_field){34, 16});
    gather_field(planes[2], blocks, count, S_BYTES, (block_field){0, 2});
}

static void decode_s(const uint8_t *block, float *values) {
    for (size_t i = 0; i < 32; i++) {
        unsigned fields = short_load(block + 34 + i / 4 * 2);
        decode_entry(block[2 + i] | (fields >> (i % 4 * 3) & 7) << 8, fields >> 15,
                     half_load(block) * (float)(2 * (fields >> 12 & 7) + 1), values + 8 * i);
    }
}

const quant_format quant_iq1_s = {
    .name = "IQ1_S",
    .shader = "quant/iq1.wgsl",
    .block_values = 256,
    .block_bytes = S_BYTES,
    .plane_bytes = {32, 16, 2},
    .integer = true,
    .spare_bits = 3,
    .codebook = &codebook_iq1,
    .repack = repack_s,
    .decode = decode_s,
};

// ---- IQ1_M: 32 low bytes, 32 nibbles of high bits under a direction, then 4 times 4 scales under a nibble of d ----

static uint16_t m_d(const uint8_t *block) {
    unsigned d = 0;
    for (size_t i = 0; i < 4; i++)
        d |= short_load(block + M_SCALES + 2 * i) >> 12 << (4 * i);
    return (uint16_t)d;
}

// The scales of a piece's two halves.
static unsigned m_scales(const uint8_t *block, size_t piece) {
    return short_load(block + M_SCALES + piece / 2 * 2) >> (piece % 2 * 6) & 63;
}

// Plane 2 has a byte of scales per piece, and plane 3 has d.
static void repack_m(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    gather_field(planes[0], blocks, count, M_BYTES, (block_field){0, 32});
    gather_field(planes[1], blocks, count, M_BYTES, (block_field){M_NIBBLES, 16});
    uint8_t *scales = planes[2];
    for (size_t b = 0; b < count; b++, blocks += M_BYTES) {
        for (size_t piece = 0; piece < 8; piece++)
            *scales++ = (uint8_t)m_scales(blocks, piece);
        uint16_t d = m_d(blocks);
        memcpy(planes[3] + sizeof d * b, &d, sizeof d);
    }
}

static void decode_m(const uint8_t *block, float *values) {
    float d = half_to_float(m_d(block));
    for (size_t i = 0; i < 32; i++) {
        unsigned nibble = field_at(block + M_NIBBLES, i, 4), scale = m_scales(block, i / 4) >> (i / 2 % 2 * 3) & 7;
        decode_entry(block[i] | (nibble & 7) << 8, nibble >> 3, d * (float)(2 * scale + 1), values + 8 * i);
    }
}

const quant_format quant_iq1_m = {
    .name = "IQ1_M",
    .shader = "quant/iq1.wgsl",
    .block_values = 256,
    .block_bytes = M_BYTES,
    .plane_bytes = {32, 16, 8, 2},
    .integer = true,
    .spare_bits = 3,
    .half_scales = true,
    .codebook = &codebook_iq1,
    .repack = repack_m,
    .decode = decode_m,
};
