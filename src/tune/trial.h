// Times the stages of a decoder layer that has real sizes and random weights. `gunnel tune` and the benchmark of each
// kernel share this.
#pragma once

#include "check/check.h"

typedef struct layer_shape {
    const quant_format *format;
    uint32_t width, hidden, heads, key_heads, head_size;
    uint32_t experts, chosen; // 0 unless it is a mixture, whose experts are each `hidden` wide
} layer_shape;

// Each has its norm and its rounding, as in a model. A mixture has STAGE_EXPERTS in place of the two before it.
typedef enum layer_stage {
    STAGE_QKV,
    STAGE_ATTENTION,
    STAGE_OUTPUT,
    STAGE_GATE_UP,
    STAGE_DOWN,
    STAGE_EXPERTS,
    STAGE_COUNT,
} layer_stage;

extern const char *const stage_names[STAGE_COUNT];

bool layer_has(const layer_shape *shape, layer_stage stage);

typedef struct layer_load {
    uint32_t tokens;
    uint32_t depth; // positions in the cache, these tokens' among them
} layer_load;

enum { LAYER_MAX_MATRICES = 32, LAYER_MAX_DEPTH = 4096 };

// Set the first two fields. Weights are made when a trial first needs them.
typedef struct random_layer {
    gnl_device *device;
    layer_shape shape;
    gpu_range matrices[STAGE_COUNT][LAYER_MAX_MATRICES];
} random_layer;

void random_layer_free(random_layer *layer);

// One stage, planned for some capabilities and a load. Failures stick to `run.graph.error`.
typedef struct trial {
    check run;
    gnl_tensor *result;
    replay queue;
    size_t first_timed;       // dispatches before it belong to the stage before
    uint32_t repeats;         // of the stage in the plan, each with other weights, so that no cache holds them
    uint32_t rounds;          // of the plan in one timing
    double bytes, operations; // the least that one of them must read and compute
} trial;

// Plans the stage, and runs it once.
void trial_begin(trial *t, random_layer *layer, const gpu_caps *caps, layer_stage stage, layer_load load);
// Runs it for at least `duration`, and returns the seconds that the stage takes.
double trial_time(trial *t, double duration);
// True when the two launch the same shaders in the same way.
bool trial_is_same(const trial *a, const trial *b);
// Fails `t` unless its results are those of `other`, give or take their rounding to 8 bits.
void trial_compare(trial *t, trial *other);
void trial_end(trial *t);
