// The tables of short vectors that the IQ1, IQ2 and IQ3 formats index.
#pragma once

#include <stdint.h>

enum { CODEBOOK_RUN = 64 };

// An entry is a number whose digits choose its bytes from `levels`, the lowest digit first. The numbers ascend, so a
// run of them is its first and the gaps after it: `a` to `z` are gaps of 1 to 26, and each `.` adds 26 to the next.
typedef struct codebook_run {
    uint16_t first;
    const char *gaps;
} codebook_run;

typedef struct quant_codebook {
    uint32_t entries, entry_bytes;
    uint8_t radix, levels[8];
    const codebook_run *runs;
} quant_codebook;

// The IQ1 levels are 128 plus 8 times the values -1, 0 and 1. The others are magnitudes.
extern const quant_codebook codebook_iq1, codebook_iq2_xxs, codebook_iq2_xs, codebook_iq2_s, codebook_iq3_xxs,
    codebook_iq3_s;

void codebook_entry(const quant_codebook *codebook, unsigned index, uint8_t *bytes);
