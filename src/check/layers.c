// Activations, norms and kinds of attention beyond Llama's.
#include "base/numbers.h"
#include "base/plural.h"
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
    result = heads ? op_head_norm(result, size, 0.01F) : op_row_norm(result, GNL_NORM_LAYER, 0.01F);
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
    rows = op_scale_by_position(rows, check_indices(&c, positions, TOKENS), (position_scale){0.1F, PERIOD});
    for (size_t i = 0; x && i < WIDTH * TOKENS; i++) {
        uint32_t periods = positions[i / WIDTH] / PERIOD;
        x[i] *= (float)(1 + 0.1 * log(1 + periods));
    }
    check_result(&c, rows, x, CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "scale by position");
}

static void mean_rows(check_suite *suite) {
    enum { WIDTH = 300, ROWS = 90, TEXTS = 3 };
    static const size_t firsts[] = {0, 1, ROWS};
    const uint32_t ranges[TEXTS] = {attention_range(0, 0), attention_range(1, ROWS - 1), UINT32_MAX};
    check c = check_begin(suite);
    float *x = check_random(&c, WIDTH * ROWS, 1), *expected = check_array(&c, WIDTH * TEXTS, sizeof *expected);
    for (size_t i = 0; x && expected && i < WIDTH * ROWS; i++) {
        size_t text_index = i >= WIDTH;
        expected[text_index * WIDTH + i % WIDTH] += x[i] / (float)(firsts[text_index + 1] - firsts[text_index]);
    }
    check_result(&c, op_mean_rows(check_floats(&c, x, SHAPE(WIDTH, ROWS)), check_indices(&c, ranges, TEXTS)), expected,
                 CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "mean of rows");
}

enum { KEY_ROWS = 600, QUERIES = 5 };

typedef struct key_span {
    uint32_t first, last;
} key_span;

// One head, whose keys are also its values. Position p is in row p % KEY_ROWS.
static void attend(const float *query, const float *keys, uint32_t size, key_span seen, float *out) {
    double total = 0;
    for (uint32_t p = seen.first; p <= seen.last; p++) {
        const float *key = keys + (size_t)(p % KEY_ROWS) * size;
        double score = 0;
        for (size_t i = 0; i < size; i++)
            score += 0.25 * query[i] * key[i];
        total += exp(score);
        for (size_t i = 0; i < size; i++)
            out[i] += (float)(exp(score) * key[i]);
    }
    for (size_t i = 0; i < size; i++)
        out[i] /= (float)total;
}

// With a window, the keys are a ring that the queries are first written to. Without, each query has its own range.
static void attention(check_suite *suite, uint32_t size, uint32_t rows, uint32_t window) {
    static const key_span ranges[QUERIES] = {{3, 40}, {3, 40}, {41, 41}, {42, 599}, {0, 2}};
    check c = check_begin(suite);
    float *queries = check_random(&c, (size_t)size * rows, 1), *keys = check_random(&c, (size_t)size * KEY_ROWS, 1);
    float *written = check_random(&c, (size_t)size * rows, 1);
    float *expected = check_array(&c, (size_t)size * rows, sizeof *expected);
    if (queries && keys && written && expected) {
        gnl_tensor *cache = check_halves(&c, keys, SHAPE(size, KEY_ROWS));
        gnl_tensor *fresh = check_halves(&c, written, SHAPE(size, rows));
        uint32_t words[QUERIES] = {0};
        for (size_t row = 0; row < rows; row++) {
            words[row] =
                window ? 3 * KEY_ROWS - 2 + (uint32_t)row : attention_range(ranges[row].first, ranges[row].last);
            if (window)
                memcpy(keys + (size_t)(words[row] % KEY_ROWS) * size, written + row * size, size * sizeof *keys);
            key_span seen = window ? (key_span){words[row] + 1 - window, words[row]} : ranges[row];
            attend(queries + row * size, keys, size, seen, expected + row * size);
        }
        gnl_tensor *positions = check_indices(&c, words, rows);
        if (window)
            op_set_ring_rows(cache, fresh, positions);
        attention_desc desc = {
            .head_size = size, .window = window, .scale = 0.25F, .ring = window > 0, .ranges = !window};
        check_result(&c, op_attention(check_floats(&c, queries, SHAPE(size, rows)), cache, cache, positions, desc),
                     expected, CHECK_FLOAT_TOLERANCE);
    }
    check_end(suite, &c, "attention %s, head of %u, %u row%s", window ? "in a ring" : "by ranges", size, rows,
              plural(rows));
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
    norm(suite, 4102, 0, 2, false);
    scale_by_position(suite);
    mean_rows(suite);
    attention(suite, 512, 1, 590);
    attention(suite, 512, QUERIES, 70);
    attention(suite, 32, QUERIES, 0);
}
