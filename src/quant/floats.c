// F32, F16 and BF16: blocks of one value.
#include "base/half.h"
#include "quant/quant.h"

static void decode_f32(const uint8_t *block, float *values) {
    memcpy(values, block, sizeof *values);
}

static void encode_f32(const float *values, uint8_t *block) {
    memcpy(block, values, sizeof *values);
}

static void decode_f16(const uint8_t *block, float *values) {
    *values = half_load(block);
}

static void encode_f16(const float *values, uint8_t *block) {
    uint16_t half = half_from_float(*values);
    memcpy(block, &half, sizeof half);
}

static void decode_bf16(const uint8_t *block, float *values) {
    *values = float_from_bits((uint32_t)block[0] << 16 | (uint32_t)block[1] << 24);
}

const quant_format quant_f32 = {
    .name = "F32",
    .shader = "quant/f32.wgsl",
    .block_values = 1,
    .block_bytes = 4,
    .plane_bytes = {4},
    .decode = decode_f32,
    .encode = encode_f32,
};

const quant_format quant_f16 = {
    .name = "F16",
    .shader = "quant/f16.wgsl",
    .block_values = 1,
    .block_bytes = 2,
    .plane_bytes = {2},
    .decode = decode_f16,
    .encode = encode_f16,
};

const quant_format quant_bf16 = {
    .name = "BF16",
    .shader = "quant/bf16.wgsl",
    .block_values = 1,
    .block_bytes = 2,
    .plane_bytes = {2},
    .decode = decode_bf16,
};
