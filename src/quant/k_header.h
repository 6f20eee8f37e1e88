// The 16 bytes that start a Q4_K or Q5_K block: f16 d and dmin, then a 6-bit scale and minimum for each of 8 pieces.
// A value is d * scale * number - dmin * minimum.
#pragma once

#include "quant/bits.h"

enum { K_HEADER_BYTES = 16 };

typedef struct k_fields {
    unsigned scale, minimum;
} k_fields;

static inline k_fields k_fields_of(const uint8_t *block, size_t piece) {
    const uint8_t *f = block + 4;
    if (piece < 4)
        return (k_fields){f[piece] & 63U, f[piece + 4] & 63U};
    return (k_fields){(f[piece + 4] & 15U) | (f[piece - 4] >> 6U) << 4, f[piece + 4] >> 4U | (f[piece] >> 6U) << 4};
}

static inline float k_value(const uint8_t *block, size_t piece, unsigned number) {
    k_fields fields = k_fields_of(block, piece);
    return half_load(block) * (float)fields.scale * (float)number - half_load(block + 2) * (float)fields.minimum;
}

// For k_header.wgsl: d and dmin; a byte per piece, with its scale under the low 2 bits of its minimum; and a nibble
// per piece, with the rest of its minimum.
static inline void store_k_header(uint8_t *out, const uint8_t *block) {
    uint32_t nibbles = 0;
    memcpy(out, block, 4);
    for (size_t piece = 0; piece < 8; piece++) {
        k_fields fields = k_fields_of(block, piece);
        out[4 + piece] = (uint8_t)(fields.scale | fields.minimum << 6);
        nibbles |= fields.minimum >> 2 << (4 * piece);
    }
    word_store(out + 12, nibbles);
}

// The low nibbles of a piece's values 4j to 4j + 3. Two pieces share 32 bytes, and the even one has the low nibbles.
static inline uint32_t k_nibbles(const uint8_t *nibbles, size_t piece, size_t j) {
    return word_load(nibbles + piece / 2 * 32 + 4 * j) >> (piece % 2 * 4) & EVERY_BYTE(15);
}
