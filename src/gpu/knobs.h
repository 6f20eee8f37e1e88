// The shapes of kernels that are best chosen for each GPU. `gunnel tune` finds them; see docs/tuning.md.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum gpu_knob {
    KNOB_INPUT_BITS, // first, as it chooses the kernels that the others shape
    KNOB_MATVEC_THREADS,
    KNOB_MATVEC_WIDE_THREADS,
    KNOB_MATVEC_FILL,
    KNOB_MATVEC_LOADS,
    KNOB_MATVEC_NORM_ROWS,
    KNOB_MATVEC_CPU_THREADS,
    KNOB_DECODE_THREADS,
    KNOB_DECODE_SPLITS,
    KNOB_DECODE_SPLIT_THREADS,
    KNOB_DECODE_SPLIT_HEADS,
    KNOB_ENOUGH_GROUPS,
    KNOB_FEW_THREADS,
    KNOB_FEW_TOKENS,
    KNOB_FEW_ROWS,
    KNOB_FEW_ALONG,
    KNOB_FEW_LONGEST,
    KNOB_BYTE_TILE,
    KNOB_BYTE_DEPTH,
    KNOB_FLOAT_TILE,
    KNOB_FLOAT_DEPTH,
    KNOB_EXPERT_TILE,
    KNOB_PREFILL_THREADS,
    KNOB_PREFILL_COLUMNS,
    KNOB_PREFILL_QUERIES,
    KNOB_COUNT,
} gpu_knob;

// Each knob's place among its candidates, so that zero is the default.
typedef struct gpu_tuning {
    uint8_t choices[KNOB_COUNT];
} gpu_tuning;

// The steps whose kernels a knob shapes.
typedef enum knob_use { FOR_ONE_TOKEN, FOR_FEW_TOKENS, FOR_MANY_TOKENS, FOR_ANY_TOKENS } knob_use;

enum { KNOB_MAX_CANDIDATES = 4 };

typedef struct knob_desc {
    // Stores keep the name and the value. A knob whose meaning changes needs a new name.
    const char *name;
    knob_use use;
    uint16_t candidates[KNOB_MAX_CANDIDATES]; // the default first; any other 0 is none
    bool counts_threads;                      // of a workgroup
} knob_desc;

extern const knob_desc gpu_knobs[KNOB_COUNT];

static inline uint32_t knob_candidate_count(gpu_knob knob) {
    uint32_t count = 1;
    while (count < KNOB_MAX_CANDIDATES && gpu_knobs[knob].candidates[count])
        count++;
    return count;
}
