// Cases for gunnel/ops.h, each with a plain C reference. test_ops runs them, and Dawn compiles their shaders.
#pragma once

#include "base/numbers.h"
#include "check/check.h"

#include <math.h>

typedef struct op_suite {
    check_suite suite;
    bool shares_shaders;
    uint32_t binding_bytes; // if set, a limit that makes operations work in parts
    bool tensor_cores;      // graphs may round to f16, and must then reach them
} op_suite;

void op_cases_products(op_suite *s);
void op_cases_windows(op_suite *s);
void op_cases_rows(op_suite *s);
void op_cases_attention(op_suite *s);
void op_cases_layout(op_suite *s);
void op_cases_scans(op_suite *s);
void op_cases_all(op_suite *s);
// Not part of that. For a suite with `tensor_cores`. Each case is slow to compile without a GPU.
void op_cases_products_on_tensor_cores(op_suite *s, bool thorough);
void op_cases_attention_on_tensor_cores(op_suite *s, bool thorough);

check op_begin(const op_suite *s);
// Fails a case that has run on tensor cores and should not have, or the other way round.
void op_expect_tensor_cores(const op_suite *s, check *c);

// Values on the host, in order, and the tensor that holds them, if any.
typedef struct sample {
    uint32_t size[4];
    float *values;
    gnl_tensor *tensor;
} sample;

typedef enum sample_layout {
    AS_F32,
    AS_F16,
    AS_STRIDED = 2, // added to either: the first two axes change places in memory, with gaps and an odd offset
    AS_HUGE = 4,    // for sample_random in F32: far past the range of f16
    AS_TINY = 8,    // far below it
} sample_layout;

// Zeros, on the host alone.
sample sample_blank(check *c, tensor_shape shape);
// Rounds the values for F16.
void sample_upload(check *c, sample *x, unsigned layout);
// From -1 to 1, and uploaded.
sample sample_random(check *c, tensor_shape shape, unsigned layout);
// Also compares the shapes.
void sample_expect(check *c, gnl_tensor *result, sample expected, double tolerance);

static inline size_t sample_count(sample x) {
    return (size_t)x.size[0] * x.size[1] * x.size[2] * x.size[3];
}

// The sample repeats along each axis.
static inline float *sample_at(sample x, size_t a, size_t b, size_t c, size_t d) {
    const uint32_t *n = x.size;
    return &x.values[((d % n[3] * n[2] + c % n[2]) * n[1] + b % n[1]) * n[0] + a % n[0]];
}

typedef struct place {
    size_t index;
    uint32_t at[4];
} place;

static inline place place_after(place p, sample x) {
    p.index++;
    for (int axis = 0; axis < 4 && ++p.at[axis] == x.size[axis]; axis++)
        p.at[axis] = 0;
    return p;
}

#define FOR_PLACES(p, x) for (place p = {0}; (p).index < sample_count(x); (p) = place_after(p, x))
