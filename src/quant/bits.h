// Helpers for the formats' C code. Those that take words treat them as four bytes side by side.
#pragma once

#include "base/half.h"

#define EVERY_BYTE(byte) (0x01010101U * (byte))

static inline uint32_t word_load(const uint8_t *bytes) {
    return (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

// Every platform that has WebGPU is little-endian.
static inline void word_store(uint8_t *bytes, uint32_t word) {
    memcpy(bytes, &word, sizeof word);
}

// The `index`-th field of `bits` bits (1, 2 or 4), counted from the low end of the first byte.
static inline unsigned field_at(const uint8_t *bytes, size_t index, unsigned bits) {
    return bytes[index * bits / 8] >> (index * bits % 8) & ((1U << bits) - 1);
}

// Value `i` of 32, where byte i holds value i in its low nibble and value i + 16 in its high one.
static inline unsigned split_nibble(const uint8_t *bytes, size_t i) {
    return field_at(bytes + i % 16, i / 16, 4);
}

// Value `i` of 256, where four pieces share 32 bytes and the first has their low bit pairs.
static inline unsigned shared_pair(const uint8_t *bytes, size_t i) {
    return field_at(bytes + i / 128 * 32 + i % 32, i / 32 % 4, 2);
}

typedef struct block_field {
    size_t start, bytes;
} block_field;

// Makes a plane of one field of every block.
static inline void gather_field(uint8_t *plane, const uint8_t *blocks, size_t count, size_t block_bytes,
                                block_field field) {
    for (size_t b = 0; b < count; b++)
        memcpy(plane + b * field.bytes, blocks + b * block_bytes + field.start, field.bytes);
}

static inline void exchange_fields(uint32_t *a, uint32_t *b, unsigned shift) {
    static const uint32_t lower_fields[] = {[1] = 0x55555555, [2] = 0x33333333, [4] = 0x0f0f0f0f};
    uint32_t difference = (*a >> shift ^ *b) & lower_fields[shift];
    *a ^= difference << shift;
    *b ^= difference;
}

// Reads four words. In each run of four fields of `bits` bits (1 or 2), field j of word k becomes field k of word j.
static inline void transpose_fields(uint32_t words[4], const uint8_t *bytes, unsigned bits) {
    memcpy(words, bytes, 16);
    exchange_fields(&words[0], &words[1], bits);
    exchange_fields(&words[2], &words[3], bits);
    exchange_fields(&words[0], &words[2], 2 * bits);
    exchange_fields(&words[1], &words[3], 2 * bits);
}

// From split_nibble's order to what bit_planes.wgsl reads: word k has bit k of value i in byte i % 4, at bit i / 4.
static inline void store_bit_planes(uint8_t *out, const uint8_t *nibbles) {
    uint32_t words[4];
    transpose_fields(words, nibbles, 1);
    memcpy(out, words, sizeof words);
}

// From a block in shared_pair's order to a word per 16 values, with value i in byte i % 4, at bit i / 4 * 2.
static inline void store_pairs(uint8_t *out, const uint8_t *pairs) {
    for (size_t part = 0; part < 4; part++) {
        uint32_t words[4];
        transpose_fields(words, pairs + 16 * part, 2);
        for (size_t piece = 0; piece < 4; piece++)
            word_store(out + part / 2 * 32 + piece * 8 + part % 2 * 4, words[piece]);
    }
}
