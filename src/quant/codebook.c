#include "quant/codebook.h"

void codebook_entry(const quant_codebook *codebook, unsigned index, uint8_t *bytes) {
    const codebook_run *run = &codebook->runs[index / CODEBOOK_RUN];
    unsigned number = run->first, steps = index % CODEBOOK_RUN;
    for (const char *gap = run->gaps; steps; gap++) {
        number += *gap == '.' ? 26 : (unsigned)(*gap - 'a' + 1);
        steps -= *gap != '.';
    }
    for (uint32_t i = 0; i < codebook->entry_bytes; i++, number /= codebook->radix)
        bytes[i] = codebook->levels[number % codebook->radix];
}
