// The elementwise ops, casts and row ops of gunnel_tensor.h, against plain C.
#include "base/numbers.h"
#include "quant/quant.h"
#include "support/tensor_rig.h"

#include <math.h>
#include <stdlib.h>

#define AWKWARD GNL_SHAPE(7, 3, 2, 5)
enum { COUNT = 7 * 3 * 2 * 5 };

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double hard_sigmoid(double x) {
    return fmin(fmax(x / 6 + 0.5, 0), 1);
}

// Each is the op's call on `a` and `b`, its value for `x` and `y`, and the size below which errors count as absolute.
#define FUNCTIONS(X)                                                                                                   \
    X(gnl_add(a, b), x + y, 0)                                                                                         \
    X(gnl_sub(b, a), y - x, 0)                                                                                         \
    X(gnl_mul(a, b), (x * y), 0)                                                                                       \
    X(gnl_div(a, b), x / y, 0)                                                                                         \
    X(gnl_minimum(a, b), fmin(x, y), 0)                                                                                \
    X(gnl_maximum(a, b), fmax(x, y), 0)                                                                                \
    X(gnl_gate(b, a), (y * sigmoid(x)), 1e-20)                                                                         \
    X(gnl_scale(a, -3), x * -3, 0)                                                                                     \
    X(gnl_affine(a, 2, 0.25F), x * 2 + 0.25, 0)                                                                        \
    X(gnl_clamp(a, -INFINITY, 2), fmin(x, 2), 0)                                                                       \
    X(gnl_clamp(a, -1, 2), fmax(fmin(x, 2), -1), 0)                                                                    \
    X(gnl_soft_cap(a, 4), 4 * tanh(x / 4), 0.2)                                                                        \
    X(gnl_neg(a), -x, 0)                                                                                               \
    X(gnl_abs(a), fabs(x), 0)                                                                                          \
    X(gnl_sign(a), (x > 0) - (x < 0), 0)                                                                               \
    X(gnl_step(a), x > 0, 0)                                                                                           \
    X(gnl_floor(a), floor(x), 0)                                                                                       \
    X(gnl_ceil(a), ceil(x), 0)                                                                                         \
    X(gnl_round(a), round(x), 0)                                                                                       \
    X(gnl_trunc(a), trunc(x), 0)                                                                                       \
    X(gnl_square(a), (x * x), 0)                                                                                       \
    X(gnl_sqrt(gnl_abs(a)), sqrt(fabs(x)), 0)                                                                          \
    X(gnl_exp(a), exp(x), 1e-30)                                                                                       \
    X(gnl_expm1(a), expm1(x), 0)                                                                                       \
    X(gnl_log(gnl_affine(gnl_abs(a), 1, 0.125F)), log(fabs(x) + 0.125), 0.1)                                           \
    X(gnl_sin(a), sin(x), 0.1)                                                                                         \
    X(gnl_cos(a), cos(x), 0.1)                                                                                         \
    X(gnl_tanh(a), tanh(x), 0.05)                                                                                      \
    X(gnl_relu(a), fmax(x, 0), 0)                                                                                      \
    X(gnl_leaky_relu(a, 0.25F), x > 0 ? x : x / 4, 0)                                                                  \
    X(gnl_elu(a), x > 0 ? x : expm1(x), 0)                                                                             \
    X(gnl_softplus(a), x > 100 ? x : log1p(exp(x)), 1e-30)                                                             \
    X(gnl_sigmoid(a), sigmoid(x), 1e-20)                                                                               \
    X(gnl_silu(a), (x * sigmoid(x)), 1e-20)                                                                            \
    X(gnl_swish(a, 1.75F), (x * sigmoid(1.75 * x)), 1e-20)                                                             \
    X(gnl_gelu(a), x / 2 * (1 + erf(x / sqrt(2))), 0.1)                                                                \
    X(gnl_gelu_tanh(a), x / 2 * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x))), 0.01)                           \
    X(gnl_hard_sigmoid(a), hard_sigmoid(x), 0.01)                                                                      \
    X(gnl_hard_swish(a), (x * hard_sigmoid(x)), 0.03)                                                                  \
    X(gnl_xielu(a, 2, 3, 0.5F, -0.25F), x / 2 + (x > 0 ? 3 * x * x : 2 * (expm1(fmin(x, -0.25)) - x)), 0.1)

static void fill_randomly(float *values, size_t count, float size, uint64_t seed) {
    for (size_t i = 0; i < count; i++)
        values[i] = random_signed(&seed) * size;
}

static bool takes_b(const char *call) {
    return strstr(call, "(b,") || strstr(call, " b)");
}

static void functions_match_the_c_library(void **state) {
    static const float edges[] = {0,     50,   -50,   88, -88, 150,   -150,   1000,  -1000,  0.5F,
                                  -0.5F, 2.5F, -2.5F, 3,  -3,  1e-6F, -1e-6F, 0.05F, -0.07F, 0.49999997F};
    float xs[COUNT], ys[3 * 5], expected[COUNT];
    fill_randomly(xs, COUNT, 8, 1);
    fill_randomly(ys, COUNT_OF(ys), 4, 2);
    memcpy(xs, edges, sizeof edges);
    xs[40] = ys[7] = NAN;
    xs[41] = -NAN;
#define CHECK(call, value, least)                                                                                      \
    {                                                                                                                  \
        gnl_graph *graph = new_graph(*state, true);                                                                    \
        gnl_tensor *a = input_of(graph, GNL_F32, AWKWARD, xs),                                                         \
                   *b = input_of(graph, GNL_F32, GNL_SHAPE(1, 3, 1, 5), ys);                                           \
        gnl_tensor *result = gnl_output(call);                                                                         \
        run_graph(graph);                                                                                              \
        for (size_t i = 0; i < COUNT; i++) {                                                                           \
            double x = xs[i], y = ys[i / 42 * 3 + i / 7 % 3];                                                          \
            expected[i] = isnan(x) || (isnan(y) && takes_b(#call)) ? NAN : (float)(value);                             \
            (void)y, (void)b;                                                                                          \
        }                                                                                                              \
        print_message("%s\n", #call);                                                                                  \
        assert_int_equal(gnl_graph_dispatches(graph), 1);                                                              \
        assert_values(graph, result, expected, 2e-5, least);                                                           \
        gnl_graph_free(graph);                                                                                         \
    }
    FUNCTIONS(CHECK)
}

// Of the result's `parts` equal parts, the second must be all NaN, and the others hold none.
static void assert_nan_part(gnl_graph *graph, const gnl_tensor *result, size_t parts, const char *name) {
    float *values = read_floats(graph, result);
    for (size_t i = 0, count = elements_of(gnl_tensor_shape(result)); i < count; i++)
        if (!isnan(values[i]) == (i * parts / count == 1))
            fail_msg("element %zu of %s is %g", i, name, values[i]);
    free(values);
}

static void a_nan_reaches_what_depends_on_it(void **state) {
    enum { WIDTH = 32, ROWS = 3 };
    float values[ROWS * WIDTH], clean[ROWS * WIDTH];
    fill_randomly(clean, COUNT_OF(clean), 2, 8);
    memcpy(values, clean, sizeof values);
    values[WIDTH + 5] = -NAN;
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *x = input_of(graph, GNL_F32, GNL_SHAPE(WIDTH, ROWS), values);
    gnl_tensor *keys = input_of(graph, GNL_F32, GNL_SHAPE(WIDTH, ROWS), clean);
    gnl_tensor *sinks = input_of(graph, GNL_F32, GNL_SHAPE(ROWS), (float[]){0, NAN, 1});
    gnl_tensor *position = input_of(graph, GNL_I32, GNL_SHAPE(1), (float[]){7});
    gnl_rotary_desc rotary = {.columns = 2 * ROWS, .base = 100};
    rotary.divisors = input_of(graph, GNL_F32, GNL_SHAPE(ROWS), (float[]){1, NAN, 2});
#define NAMED(call)                                                                                                    \
    {                                                                                                                  \
        #call, gnl_output(call)                                                                                        \
    }
    const struct {
        const char *name;
        gnl_tensor *result;
    } cases[] = {
        NAMED(gnl_pool(x, GNL_POOL_MAX, (gnl_window){.axes = 1, .size = {WIDTH}})),
        NAMED(gnl_norm(x, GNL_NORM_L2, 1e-6F)),
        NAMED(gnl_norm(x, GNL_NORM_LAYER, 1e-6F)),
        NAMED(gnl_softmax(x, (gnl_scores){.scale = 1, .soft_cap = 5})),
        NAMED(gnl_softmax(gnl_reshape(keys, GNL_SHAPE(WIDTH, 1, ROWS)), (gnl_scores){.scale = 1, .sinks = sinks})),
        NAMED(gnl_log_softmax(x)),
        NAMED(gnl_rotary(input_of(graph, GNL_F32, GNL_SHAPE(2 * ROWS), clean), position, rotary)),
        NAMED(gnl_attend(x, keys, keys, (gnl_scores){.scale = 1, .soft_cap = 5})),
        NAMED(gnl_cast(gnl_quantize_into(gnl_weights(graph, "Q8_0", gnl_tensor_shape(x)), x), GNL_F32)),
        NAMED(gnl_cast(gnl_quantize_into(gnl_weights(graph, "Q4_1", gnl_tensor_shape(x)), x), GNL_F32)),
    };
    gnl_tensor *largest = gnl_output(gnl_argmax(gnl_slice(x, 1, 1, 1)));
    gnl_tensor *top = gnl_output(gnl_top_k(gnl_slice(x, 1, 1, 1), 1));
    run_graph(graph);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_nan_part(graph, cases[i].result, ROWS, cases[i].name);
    assert_values(graph, largest, (float[]){5}, 0, 0);
    assert_values(graph, top, (float[]){5}, 0, 0);
    gnl_graph_free(graph);
}

static void casts_round_to_nearest_and_keep_infinities(void **state) {
    float values[COUNT] = {65504, 65519, 65520, -1e9F, 2049, 2051, 257, 259, -2.75F, 1e-5F, -INFINITY, INFINITY, NAN};
    fill_randomly(values + 13, COUNT - 13, 300, 3);
    for (gnl_type type = GNL_F16; type <= GNL_I32; type++) {
        float expected[COUNT];
        if (type == GNL_I32)
            memset(values + 10, 0, 3 * sizeof *values);
        for (size_t i = 0; i < COUNT; i++)
            expected[i] = rounded_to(type, values[i]);
        gnl_graph *graph = new_graph(*state, false);
        gnl_tensor *cast = gnl_cast(input_of(graph, GNL_F32, AWKWARD, values), type);
        gnl_tensor *narrow = gnl_output(cast), *back = gnl_output(gnl_cast(cast, GNL_F32));
        run_graph(graph);
        assert_values(graph, narrow, expected, 0, 0);
        assert_values(graph, back, expected, 0, 0);
        gnl_graph_free(graph);
    }
}

// As floats, these would be NaNs, denormals, or rounded.
static void integers_move_with_all_their_bits(void **state) {
    const int32_t values[3][2] = {{INT32_MAX, -1}, {1, 0x7f800001}, {INT32_MIN, 16777217}};
    int32_t moved[3][4];
    gnl_error error;
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *table = gnl_input(graph, GNL_I32, GNL_SHAPE(2, 3)),
               *target = gnl_input(graph, GNL_I32, GNL_SHAPE(4, 3));
    gnl_tensor *ids = input_of(graph, GNL_I32, GNL_SHAPE(3), (float[]){1, 2, 0});
    gnl_scatter_rows(target, gnl_repeat(gnl_gather_rows(table, ids), GNL_SHAPE(4, 3)), ids);
    gnl_tensor *result = gnl_output(target);
    assert_ok(gnl_graph_write(graph, table, values, sizeof values, &error) && gnl_graph_run(graph, &error) &&
                  gnl_graph_read(graph, result, moved, sizeof moved, &error),
              error);
    for (int i = 0; i < 12; i++)
        assert_int_equal(moved[i / 4][i % 4], values[i / 4][i % 2]);
    gnl_graph_free(graph);
}

static void fills_ranges_and_sums_by_id(void **state) {
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *hidden = gnl_output(gnl_fill(graph, GNL_SHAPE(1, 3), -INFINITY));
    gnl_tensor *rows = gnl_reshape(gnl_arange(graph, 10, 3, -0.5F), GNL_SHAPE(2, 5));
    gnl_tensor *ids = input_of(graph, GNL_I32, GNL_SHAPE(5), (float[]){2, 0, 2, -1, 3});
    gnl_tensor *sums = gnl_output(gnl_sum_rows_by_id(rows, ids, 3));
    run_graph(graph);
    assert_values(graph, hidden, (float[]){-INFINITY, -INFINITY, -INFINITY}, 0, 0);
    assert_values(graph, sums, (float[]){2, 1.5F, 0, 0, 4, 3}, 0, 0);
    gnl_graph_free(graph);
}

// A thread has a row of one element, so two threads write each word.
static void more_than_65535_workgroups(void **state) {
    const uint32_t rows = 65536 * 128 + 3;
    float *values = malloc((size_t)rows * sizeof *values), *reversed = malloc((size_t)rows * sizeof *reversed);
    assert_true(values && reversed);
    for (uint32_t i = 0; i < rows; i++) {
        values[i] = (float)(i % 1021);
        reversed[i] = (float)(2 * ((rows - 1 - i) % 1021) + 1);
    }
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *x = input_of(graph, GNL_F16, GNL_SHAPE(1, rows), values);
    gnl_tensor *ids = gnl_cast(gnl_arange(graph, rows, (float)rows - 1, -1), GNL_I32);
    gnl_tensor *scattered = gnl_scatter_rows(gnl_input(graph, GNL_F16, GNL_SHAPE(1, rows)), gnl_affine(x, 2, 1), ids);
    gnl_copy(x, gnl_add(gnl_affine(x, 1, 1), x));
    gnl_tensor *gathered = gnl_output(gnl_gather_rows(x, ids));
    run_graph(graph);
    assert_values(graph, scattered, reversed, 0, 0);
    assert_values(graph, gathered, reversed, 0, 0);
    gnl_graph_free(graph);
    free(values);
    free(reversed);
}

static void tensors_larger_than_a_binding(void **state) {
    (void)state;
    enum { WIDTH = 37, ROWS = 90 };
    gnl_error error;
    gnl_device *device = gnl_device_open(
        &(gnl_device_desc){.limits = "maxStorageBufferBindingSize=4096,maxComputeWorkgroupsPerDimension=2"}, &error);
    assert_ok(device, error);
    static float column[ROWS], row[WIDTH], expected[ROWS * WIDTH], picked[3 * WIDTH];
    fill_randomly(column, ROWS, 1, 4);
    fill_randomly(row, WIDTH, 1, 5);
    const float from[] = {89, 3, 44}, to[] = {0, 60, 88};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        expected[i] = column[i / WIDTH] - row[i % WIDTH];
    for (size_t i = 0; i < COUNT_OF(picked); i++)
        expected[(size_t)to[i / WIDTH] * WIDTH + i % WIDTH] = expected[(size_t)from[i / WIDTH] * WIDTH + i % WIDTH];

    gnl_graph *graph = new_graph(device, true);
    gnl_tensor *rows = gnl_repeat(input_of(graph, GNL_F32, GNL_SHAPE(WIDTH), row), GNL_SHAPE(WIDTH, ROWS));
    gnl_tensor *table = gnl_output(gnl_sub(input_of(graph, GNL_F32, GNL_SHAPE(1, ROWS), column), rows));
    gnl_scatter_rows(table, gnl_gather_rows(table, input_of(graph, GNL_I32, GNL_SHAPE(3), from)),
                     input_of(graph, GNL_I32, GNL_SHAPE(3), to));
    run_graph(graph);
    assert_values(graph, table, expected, 0, 0);
    gnl_graph_free(graph);
    gnl_device_close(device);
}

static float *write_random_blocks(gnl_graph *graph, gnl_tensor *weights, const quant_format *format) {
    size_t count = elements_of(gnl_tensor_shape(weights)), bytes = (size_t)gnl_tensor_bytes(weights);
    uint8_t *blocks = malloc(bytes);
    float *values = malloc(count * sizeof *values);
    assert_true(blocks && values);
    uint64_t seed = 6;
    // Without bit 6, no f16 scale is large or infinite. Bit 5 keeps it from being tiny.
    for (size_t i = 0; i < bytes; i++)
        blocks[i] = (uint8_t)((random_next(&seed) & 0xbf) | 0x20);
    quant_decode(format, blocks, count, values);
    gnl_error error;
    assert_ok(gnl_graph_write(graph, weights, blocks, bytes, &error), error);
    free(blocks);
    return values;
}

static void weights_decode_as_in_the_file(void **state) {
    // An odd number of blocks; a codebook; and more than one piece of an upload.
    static const struct {
        const char *format;
        gnl_shape shape;
    } cases[] = {{"q4_0", {{96, 5, 3}}}, {"IQ2_XS", {{256, 3}}}, {"Q8_0", {{1024, 4099}}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gnl_graph *graph = new_graph(*state, false);
        gnl_tensor *weights = gnl_weights(graph, cases[i].format, cases[i].shape);
        float *values = write_random_blocks(graph, weights, quant_find(cases[i].format));
        gnl_tensor *decoded = gnl_output(gnl_cast(weights, GNL_F32));
        run_graph(graph);
        assert_values(graph, decoded, values, 1e-6, 0);
        free(values);
        gnl_graph_free(graph);
    }
}

static void linear_takes_quantized_weights(void **state) {
    enum { WIDTH = 64, OUTPUTS = 5, ROWS = 6 };
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *weights = gnl_weights(graph, "Q4_0", GNL_SHAPE(WIDTH, OUTPUTS));
    float *w = write_random_blocks(graph, weights, quant_find("Q4_0")), x[ROWS * WIDTH], expected[ROWS * OUTPUTS] = {0};
    // Whole numbers, with 127 in each block, so that rounding to 8 bits loses nothing.
    for (size_t i = 0; i < COUNT_OF(x); i++)
        x[i] = i % 32 == 7 ? 127 : (float)(i * 37 % 101) - 50;
    for (size_t i = 0; i < COUNT_OF(expected) * WIDTH; i++)
        expected[i / WIDTH] += w[i % ((size_t)OUTPUTS * WIDTH)] * x[i / WIDTH / OUTPUTS * WIDTH + i % WIDTH];
    gnl_tensor *y = gnl_output(gnl_linear(weights, input_of(graph, GNL_BF16, GNL_SHAPE(WIDTH, 2, 3), x)));
    run_graph(graph);
    assert_memory_equal(gnl_tensor_shape(y).sizes, GNL_SHAPE(OUTPUTS, 2, 3, 1).sizes, sizeof(gnl_shape));
    assert_values(graph, y, expected, 1e-5, 1000);
    free(w);
    gnl_graph_free(graph);
}

static void round_block(const quant_format *format, float values[32]) {
    if (format->encode) {
        uint8_t block[34];
        format->encode(values, block);
        format->decode(block, values);
        return;
    }
    float low = INFINITY, high = -INFINITY;
    for (int i = 0; i < 32; i++)
        low = fminf(low, values[i]), high = fmaxf(high, values[i]);
    float step = (high - low) / 15;
    for (int i = 0; i < 32; i++)
        values[i] = roundf((values[i] - low) / step) * rounded_to(GNL_F16, step) + rounded_to(GNL_F16, low);
}

static void the_gpu_rounds_to_blocks(void **state) {
    enum { WIDTH = 96, ROWS = 5, VALUES = WIDTH * ROWS * 2 };
    static const char *const formats[] = {"Q8_0", "Q4_0", "Q4_1"};
    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        float values[VALUES], rounded[VALUES], expected[VALUES];
        fill_randomly(values, VALUES, 3, 7);
        memcpy(rounded, values, sizeof values);
        for (size_t at = 0; at < VALUES; at += 32)
            round_block(quant_find(formats[f]), rounded + at);
        // Row 3 of each matrix takes row 1, and no row takes row 2.
        for (size_t i = 0; i < VALUES; i++)
            expected[i] = rounded[i / WIDTH % ROWS == 3 ? i - (size_t)2 * WIDTH : i];

        gnl_graph *graph = new_graph(*state, true);
        gnl_tensor *x = input_of(graph, GNL_F32, GNL_SHAPE(WIDTH, ROWS, 2), values);
        gnl_tensor *weights = gnl_quantize_into(gnl_weights(graph, formats[f], gnl_tensor_shape(x)), x);
        gnl_scatter_rows(weights, gnl_slice(x, 1, 1, 2), input_of(graph, GNL_I32, GNL_SHAPE(2), (float[]){3, ROWS}));
        gnl_tensor *ids = gnl_cast(gnl_repeat(gnl_arange(graph, ROWS, 0, 1), GNL_SHAPE(ROWS, 2)), GNL_I32);
        gnl_tensor *decoded = gnl_output(gnl_gather_rows(weights, ids));
        run_graph(graph);
        assert_values(graph, decoded, expected, 1e-6, 3);
        gnl_graph_free(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_match_the_c_library),
        cmocka_unit_test(a_nan_reaches_what_depends_on_it),
        cmocka_unit_test(casts_round_to_nearest_and_keep_infinities),
        cmocka_unit_test(integers_move_with_all_their_bits),
        cmocka_unit_test(fills_ranges_and_sums_by_id),
        cmocka_unit_test(more_than_65535_workgroups),
        cmocka_unit_test(tensors_larger_than_a_binding),
        cmocka_unit_test(weights_decode_as_in_the_file),
        cmocka_unit_test(linear_takes_quantized_weights),
        cmocka_unit_test(the_gpu_rounds_to_blocks),
    };
    return cmocka_run_group_tests(tests, tensor_device_open, tensor_device_close);
}
