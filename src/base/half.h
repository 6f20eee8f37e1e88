// Floats by their bits, and 16-bit floats.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float half_to_float(uint16_t half) {
    uint32_t magnitude = (uint32_t)(half & 0x7fff) << 13;
    // Multiplying moves the exponent's bias, and normalizes subnormals on the way.
    float value =
        (half & 0x7c00) == 0x7c00 ? float_from_bits(magnitude | 0x7f800000) : float_from_bits(magnitude) * 0x1p112F;
    return half & 0x8000 ? -value : value;
}

// Rounds to nearest, ties to even.
static inline uint16_t half_from_float(float value) {
    uint32_t sign = float_bits(value) >> 16 & 0x8000;
    float magnitude = fabsf(value);
    if (!(magnitude < 65520))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    if (magnitude < 0x1p-14F)
        return (uint16_t)(sign | (uint32_t)lrintf(magnitude * 0x1p24F));
    uint32_t bits = float_bits(magnitude) - (112U << 23);
    return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

// Little-endian, at any alignment.
static inline float half_load(const uint8_t *bytes) {
    return half_to_float((uint16_t)(bytes[0] | bytes[1] << 8));
}

static inline void half_store(uint8_t *bytes, float value) {
    uint16_t half = half_from_float(value);
    bytes[0] = (uint8_t)half;
    bytes[1] = (uint8_t)(half >> 8);
}
