// Q4_K: 8 pieces of 32 nibbles. A value is d * scale * nibble - dmin * minimum, with f16 d and dmin per block and a
// 6-bit scale and minimum per piece. The file holds d, dmin, 12 bytes of those 6-bit fields, and 128 of nibbles.
#include "base/half.h"
#include "quant/quant.h"

enum { BYTES = 144, FIELDS = 4, NIBBLES = 16 };

typedef struct piece_fields {
    unsigned scale, minimum;
} piece_fields;

static piece_fields fields_of(const uint8_t *block, size_t piece) {
    const uint8_t *f = block + FIELDS;
    if (piece < 4)
        return (piece_fields){f[piece] & 63U, f[piece + 4] & 63U};
    return (piece_fields){(f[piece + 4] & 15U) | (f[piece - 4] >> 6U) << 4, f[piece + 4] >> 4U | (f[piece] >> 6U) << 4};
}

// Two pieces share 32 bytes: the even one has the low nibbles.
static unsigned nibble_of(const uint8_t *block, size_t piece, size_t i) {
    return block[NIBBLES + piece / 2 * 32 + i] >> (piece % 2 * 4) & 15U;
}

// Plane 0 has each piece's nibbles in Q4_0's order. Plane 1 has d and dmin; a byte per piece, with its scale under
// the low 2 bits of its minimum; and a nibble per piece, with the rest of its minimum.
static void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    for (size_t b = 0; b < count; b++, blocks += BYTES) {
        uint8_t nibbles[128], header[16] = {0};
        memcpy(header, blocks, 4);
        for (size_t piece = 0; piece < 8; piece++) {
            for (size_t i = 0; i < 16; i++)
                nibbles[16 * piece + i] =
                    (uint8_t)(nibble_of(blocks, piece, i) | nibble_of(blocks, piece, i + 16) << 4);
            piece_fields fields = fields_of(blocks, piece);
            header[4 + piece] = (uint8_t)(fields.scale | fields.minimum << 6);
            header[12 + piece / 2] |= (uint8_t)(fields.minimum >> 2 << (piece % 2 * 4));
        }
        memcpy(planes[0] + sizeof nibbles * b, nibbles, sizeof nibbles);
        memcpy(planes[1] + sizeof header * b, header, sizeof header);
    }
}

static void decode(const uint8_t *block, float *values) {
    for (size_t piece = 0; piece < 8; piece++) {
        piece_fields fields = fields_of(block, piece);
        float scale = half_load(block) * (float)fields.scale, minimum = half_load(block + 2) * (float)fields.minimum;
        for (size_t i = 0; i < 32; i++)
            values[32 * piece + i] = scale * (float)nibble_of(block, piece, i) - minimum;
    }
}

const quant_format quant_q4_k = {
    .name = "Q4_K",
    .shader = "quant/q4_k.wgsl",
    .block_values = 256,
    .block_bytes = BYTES,
    .plane_bytes = {128, 16},
    .integer = true,
    .offsets = true,
    .repack = repack,
    .decode = decode,
};
