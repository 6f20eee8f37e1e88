// Activations and norms beyond Llama's.
#include "base/numbers.h"
#include "check/check.h"

#include <math.h>

static double gelu(double x) {
    return x / 2 * (1 + erf(x / sqrt(2)));
}

static double gelu_tanh(double x) {
    return x / 2 * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
}

static double cap_at_30(double x) {
    return 30 * tanh(x / 30);
}

static gnl_tensor *gnl_cap_at_30(gnl_tensor *x) {
    return gnl_soft_cap(x, 30);
}

// Large inputs, where a plain tanh or exp overflows, are divided out so that they do not hide errors in small ones.
static void activation(check_suite *suite, const char *name, gnl_tensor *(*function)(gnl_tensor *),
                       double (*reference)(double)) {
    enum { SIZE = 200 };
    static const float large[] = {50, -50, 11, -11, 3e3F, -3e3F, 1e15F, -1e15F, 0};
    check c = check_begin(suite);
    float *x = check_random(&c, SIZE, 5), *weights = check_array(&c, SIZE, sizeof *weights);
    float *expected = check_array(&c, SIZE, sizeof *expected);
    if (x && weights && expected) {
        memcpy(x, large, sizeof large);
        for (size_t i = 0; i < SIZE; i++) {
            weights[i] = (float)(1 / fmax(fabs(reference(x[i])), 1));
            expected[i] = (float)(reference(x[i]) * weights[i]);
        }
        gnl_tensor *result = function(check_floats(&c, x, SHAPE(SIZE)));
        check_result(&c, gnl_mul(result, check_floats(&c, weights, SHAPE(SIZE))), expected, CHECK_FLOAT_TOLERANCE);
    }
    check_end(suite, &c, "%s", name);
}

static void normalize(float *x, size_t size, bool centered) {
    double mean = 0, squares = 0;
    for (size_t i = 0; centered && i < size; i++)
        mean += x[i] / (double)size;
    for (size_t i = 0; i < size; i++)
        squares += (x[i] - mean) * (x[i] - mean);
    for (size_t i = 0; i < size; i++)
        x[i] = (float)((x[i] - mean) / sqrt(squares / (double)size + 0.01));
}

// With no heads it is a layer norm.
static void norm(check_suite *suite, uint32_t size, uint32_t heads, uint32_t rows, bool to_bytes) {
    check c = check_begin(suite);
    uint32_t width = size * MAX(heads, 1);
    float *x = check_random(&c, (size_t)width * rows, 1);
    for (size_t i = 0; x && i < (size_t)width * rows; i++)
        x[i] += (float)(i / size % 7);
    gnl_tensor *result = check_floats(&c, x, SHAPE(width, rows));
    result = heads ? gnl_head_norm(result, size, 0.01F) : gnl_layer_norm(result, 0.01F);
    for (size_t i = 0; x && i < (size_t)width * rows; i += size)
        normalize(x + i, size, heads == 0);
    check_result(&c, to_bytes ? check_through_bytes(&c, result) : result, x,
                 to_bytes ? CHECK_BYTE_TOLERANCE : CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "%s %ux%u%s", heads ? "head_norm" : "layer_norm", rows, width, to_bytes ? ", to bytes" : "");
}

static void scale_by_position(check_suite *suite) {
    enum { WIDTH = 24, TOKENS = 4, PERIOD = 100 };
    static const uint32_t positions[TOKENS] = {0, PERIOD - 1, PERIOD, 1000003};
    check c = check_begin(suite);
    float *x = check_random(&c, WIDTH * TOKENS, 1);
    gnl_tensor *rows = check_floats(&c, x, SHAPE(WIDTH, TOKENS));
    rows = gnl_scale_by_position(rows, check_indices(&c, positions, TOKENS), (position_scale){0.1F, PERIOD});
    for (size_t i = 0; x && i < WIDTH * TOKENS; i++) {
        uint32_t periods = positions[i / WIDTH] / PERIOD;
        x[i] *= (float)(1 + 0.1 * log(1 + periods));
    }
    check_result(&c, rows, x, CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "scale by position");
}

void check_layers(check_suite *suite) {
    activation(suite, "gelu", gnl_gelu, gelu);
    activation(suite, "gelu, by tanh", gnl_gelu_tanh, gelu_tanh);
    activation(suite, "soft cap", gnl_cap_at_30, cap_at_30);
    norm(suite, 128, 5, 1, false);
    norm(suite, 24, 3, 7, false);
    norm(suite, 96, 3, 2, true);
    norm(suite, 384, 0, 3, true);
    norm(suite, 1604, 0, 11, false);
    scale_by_position(suite);
}
