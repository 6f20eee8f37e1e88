// The layout that Q5_0, Q5_1 and Q5_K share on the GPU, and five_bits.wgsl reads.
#pragma once

#include "quant/bits.h"

// Stores 32 values from 0 to 31, less 16, in five words: four at `most` and one at `rest`. The first 20 values take
// the top 5 bits of a byte each, and the other 12 are cut up to fill the bits below.
static inline void store_five_bits(uint8_t *most, uint8_t *rest, const uint32_t values[8]) {
    const uint32_t sign = EVERY_BYTE(0x80), one = EVERY_BYTE(1), two = EVERY_BYTE(3), three = EVERY_BYTE(7);
    for (size_t j = 0; j < 3; j++)
        word_store(most + 4 * j, (values[j] << 3 | (values[5 + j] >> 2 & three)) ^ EVERY_BYTE(0x84));
    word_store(most + 12, (values[3] << 3 | (values[7] & two & ~one) << 1 | (values[5] & two)) ^ sign);
    word_store(rest, (values[4] << 3 | (values[7] & one) << 2 | (values[6] & two)) ^ sign);
}
