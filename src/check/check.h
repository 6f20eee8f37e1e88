// Runs small graphs on a device and compares them with plain C. `gunnel devices --check` and the tests share this.
#pragma once

#include "gunnel/check.h"
#include "ops/ops.h"
#include "plan/replay.h"

enum { CHECK_MAX_BUFFERS = 16 };

// One case. Failures stick to `graph.error`; host arrays are then NULL.
typedef struct check {
    gnl_device *device;
    gnl_graph graph;
    uint64_t seed;
    gpu_buffer *buffers[CHECK_MAX_BUFFERS];
    size_t buffer_count;
    plan *plan;
    double worst;
    bool plans_only;
} check;

typedef struct check_suite {
    gnl_device *device;
    gpu_caps caps; // what kernels are chosen for; within the device's own
    gnl_check_callback *report;
    void *user;
    bool plans_only; // the device runs nothing, so costly data may stay zero
    unsigned failures;
    unsigned cases, stride; // with a stride, a case runs only when the count of those before it is a multiple
} check_suite;

// The groups of cases.
void check_products(check_suite *suite);
void check_low_rank(check_suite *suite);
void check_attention(check_suite *suite);
void check_experts(check_suite *suite);
void check_recurrent(check_suite *suite);
void check_rows(check_suite *suite);
void check_patches(check_suite *suite);
void check_layers(check_suite *suite);
void check_sampling(check_suite *suite);
void check_speech(check_suite *suite);
void check_all(check_suite *suite);
// The few cases whose kernels the knobs of one use shape. Most products have weights of `format`.
void check_tuned(check_suite *suite, knob_use use, const quant_format *format);
void check_tuned_products(check_suite *suite, knob_use use, const quant_format *format);
void check_tuned_experts(check_suite *suite, knob_use use);
void check_tuned_attention(check_suite *suite, knob_use use);
// For a suite with `caps.matrices`. Their kernels are slow to compile without a GPU, so only `thorough` adds each tile
// and format to these few cases.
void check_tensor_cores(check_suite *suite, bool thorough);
void check_tensor_core_products(check_suite *suite, bool thorough);
void check_tensor_core_experts(check_suite *suite, bool thorough);
void check_tensor_core_attention(check_suite *suite, bool thorough);
// Not part of check_all: the weight formats that add nothing to it but their decoding, which no limit changes. Call it
// too, once, to reach every shader template.
void check_formats(check_suite *suite);

check check_begin(const check_suite *suite);
// Reports the case under a name, and frees it.
void check_end(check_suite *suite, check *c, const char *format, ...) PRINTF_LIKE(3, 4);

static inline bool check_is_fine(const check *c) {
    return c->graph.error.status == GNL_OK;
}

// ---- Inputs ----

// Zeroed, and freed with the case.
void *check_array(check *c, size_t count, size_t size);
uint32_t check_random_bits(check *c);
// Uniform from -size to size.
float *check_random(check *c, size_t count, float size);
// `bytes` may be NULL, for zeros.
gpu_range check_memory(check *c, const void *bytes, uint64_t size);
gnl_tensor *check_floats(check *c, const float *values, tensor_shape shape);
// Rounds `values` to f16 in place.
gnl_tensor *check_halves(check *c, float *values, tensor_shape shape);
gnl_tensor *check_indices(check *c, const uint32_t *values, uint32_t count);
// Random blocks of any format. `values` receives what they decode to.
gnl_tensor *check_weights(check *c, const quant_format *format, uint32_t columns, uint32_t rows, float **values);
// The same, `size` times as large. The format must be able to hold that.
gnl_tensor *check_sized_weights(check *c, const quant_format *format, tensor_shape shape, float size, float **values);
// `x` times an identity matrix, which makes the kernel before it emit 8-bit blocks where the device uses them.
gnl_tensor *check_through_bytes(check *c, gnl_tensor *x);

// ---- Results ----

double check_dot(const float *a, const float *b, size_t count);
// Plans the graph if need be, and runs it for `rows` rows.
void check_run(check *c, uint32_t rows);
const void *check_download(check *c, gpu_range memory);
void check_compare(check *c, const float *got, const float *expected, size_t count, double tolerance);
// Runs the graph, and compares all of `result`.
void check_result(check *c, gnl_tensor *result, const float *expected, double tolerance);

#define CHECK_FLOAT_TOLERANCE 2e-5
// Added where a plan ran on tensor cores: inputs, weights and the weights' scales are each rounded to f16.
#define CHECK_HALF_TOLERANCE (3 * 0x1p-11)
// Half a step of 8-bit rounding, and a little for the sums before it.
#define CHECK_BYTE_TOLERANCE (0.5 / 127 + 1e-4)
