#include "gpu/knobs.h"

// The defaults were chosen on an H200.
const knob_desc gpu_knobs[KNOB_COUNT] = {
    [KNOB_MATVEC_THREADS] = {"matvec-threads", FOR_ONE_TOKEN, {128, 64, 256}, true},
    [KNOB_MATVEC_WIDE_THREADS] = {"matvec-wide-threads", FOR_ONE_TOKEN, {256, 128, 512}, true},
    [KNOB_MATVEC_FILL] = {"matvec-fill", FOR_ONE_TOKEN, {128, 8, 32, 512}, false},
    [KNOB_MATVEC_LOADS] = {"matvec-loads", FOR_ONE_TOKEN, {2, 1, 4}, false},
    [KNOB_MATVEC_NORM_ROWS] = {"matvec-norm-rows", FOR_ONE_TOKEN, {24576, 1, 4096}, false},
    [KNOB_MATVEC_CPU_THREADS] = {"matvec-cpu-threads", FOR_ONE_TOKEN, {32, 8, 128}, true},
    [KNOB_DECODE_THREADS] = {"decode-threads", FOR_ONE_TOKEN, {256, 128, 512}, true},
    [KNOB_DECODE_SPLITS] = {"decode-splits", FOR_ONE_TOKEN, {32, 8, 16}, false},
    [KNOB_DECODE_SPLIT_THREADS] = {"decode-split-threads", FOR_ONE_TOKEN, {128, 64, 256}, true},
    [KNOB_DECODE_SPLIT_HEADS] = {"decode-split-heads", FOR_ONE_TOKEN, {2, 1, 4}, false},
    [KNOB_ENOUGH_GROUPS] = {"enough-groups", FOR_FEW_TOKENS, {120, 16, 48}, false},
    [KNOB_FEW_THREADS] = {"few-threads", FOR_FEW_TOKENS, {128, 64, 256}, true},
    [KNOB_FEW_TOKENS] = {"few-tokens", FOR_FEW_TOKENS, {16, 8, 4}, false},
    [KNOB_FEW_ROWS] = {"few-rows", FOR_FEW_TOKENS, {4, 2}, false},
    [KNOB_FEW_ALONG] = {"few-along", FOR_FEW_TOKENS, {8, 4, 16}, false},
    [KNOB_FEW_LONGEST] = {"few-longest", FOR_MANY_TOKENS, {4096, 64}, false},
    [KNOB_BYTE_TILE] = {"byte-tile", FOR_MANY_TOKENS, {4096, 2048, 8192, 16384}, false},
    [KNOB_BYTE_DEPTH] = {"byte-depth", FOR_MANY_TOKENS, {2, 4, 1}, false},
    [KNOB_FLOAT_TILE] = {"float-tile", FOR_MANY_TOKENS, {16384, 4096, 8192}, false},
    [KNOB_FLOAT_DEPTH] = {"float-depth", FOR_MANY_TOKENS, {4, 2, 1}, false},
    [KNOB_EXPERT_TILE] = {"expert-tile", FOR_MANY_TOKENS, {16, 8, 32}, false},
    [KNOB_PREFILL_THREADS] = {"prefill-threads", FOR_MANY_TOKENS, {128, 64, 256}, true},
    [KNOB_PREFILL_COLUMNS] = {"prefill-columns", FOR_MANY_TOKENS, {16, 8, 32}, false},
    [KNOB_PREFILL_QUERIES] = {"prefill-queries", FOR_MANY_TOKENS, {2, 1, 4}, false},
};
