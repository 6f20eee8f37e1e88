// Q5_0 and Q5_1: a header, a word with the top bits of 32 values, then their low nibbles. Q5_0's header is an f16
// scale, and its values are less 16. Q5_1's is an f16 scale and an f16 offset.
#include "quant/five_bits.h"
#include "quant/quant.h"

enum { VALUE_BYTES = 20 };

// The low 4 bits, one to a byte.
static uint32_t bits_to_bytes(uint32_t bits) {
    return (bits & 15) * 0x00204081 & EVERY_BYTE(1);
}

static inline void repack(const uint8_t *blocks, size_t count, uint8_t *const planes[], size_t header) {
    gather_field(planes[2], blocks, count, header + VALUE_BYTES, (block_field){0, header});
    uint8_t *most = planes[0], *rest = planes[1];
    for (size_t b = 0; b < count; b++, blocks += header + VALUE_BYTES) {
        uint32_t tops = word_load(blocks + header), values[8];
        for (size_t j = 0; j < 4; j++, tops >>= 4) {
            uint32_t nibbles = word_load(blocks + header + 4 + 4 * j);
            values[j] = (nibbles & EVERY_BYTE(15)) | bits_to_bytes(tops) << 4;
            values[j + 4] = (nibbles >> 4 & EVERY_BYTE(15)) | bits_to_bytes(tops >> 16) << 4;
        }
        store_five_bits(most + 16 * b, rest + 4 * b, values);
    }
}

static void repack_q5_0(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    repack(blocks, count, planes, 2);
}

static void repack_q5_1(const uint8_t *blocks, size_t count, uint8_t *const planes[]) {
    repack(blocks, count, planes, 4);
}

static float value_of(const uint8_t *bytes, size_t i) {
    return (float)(field_at(bytes, i, 1) << 4 | split_nibble(bytes + 4, i));
}

static void decode_q5_0(const uint8_t *block, float *values) {
    float scale = half_load(block);
    for (size_t i = 0; i < 32; i++)
        values[i] = scale * (value_of(block + 2, i) - 16);
}

static void decode_q5_1(const uint8_t *block, float *values) {
    float scale = half_load(block), offset = half_load(block + 2);
    for (size_t i = 0; i < 32; i++)
        values[i] = scale * value_of(block + 4, i) + offset;
}

const quant_format quant_q5_0 = {
    .name = "Q5_0",
    .shader = "quant/q5.wgsl",
    .block_values = 32,
    .block_bytes = 2 + VALUE_BYTES,
    .plane_bytes = {16, 4, 2},
    .integer = true,
    .repack = repack_q5_0,
    .decode = decode_q5_0,
};

const quant_format quant_q5_1 = {
    .name = "Q5_1",
    .shader = "quant/q5.wgsl",
    .block_values = 32,
    .block_bytes = 4 + VALUE_BYTES,
    .plane_bytes = {16, 4, 4},
    .integer = true,
    .offsets = 1,
    .repack = repack_q5_1,
    .decode = decode_q5_1,
};
