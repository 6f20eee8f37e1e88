// Matrix products: every format on each kernel, and the fusions that models rely on.
#include "base/numbers.h"
#include "base/plural.h"
#include "check/check.h"

#include <math.h>

typedef struct product_shape {
    uint32_t columns, rows, tokens;
} product_shape;

// Values that rounding to 8 bits leaves as they are, so that every kernel meets the same tight tolerance.
static float *random_activations(check *c, product_shape shape) {
    size_t count = (size_t)shape.columns * shape.tokens;
    float *x = check_random(c, count, 127);
    for (size_t block = 0; x && block < count; block += 32) {
        float scale = (float)(1 + check_random_bits(c) % 7) / 1024;
        size_t size = MIN(count - block, 32);
        x[block + check_random_bits(c) % size] = 127;
        for (size_t i = 0; i < size; i++)
            x[block + i] = roundf(x[block + i]) * scale;
    }
    return x;
}

static float *reference_product(check *c, const float *weights, const float *x, product_shape shape) {
    float *product = check_array(c, (size_t)shape.rows * shape.tokens, sizeof *product);
    for (size_t token = 0; weights && x && product && !c->plans_only && token < shape.tokens; token++) {
        for (size_t row = 0; row < shape.rows; row++) {
            const float *a = weights + row * shape.columns, *b = x + token * shape.columns;
            double sum = 0;
            for (size_t i = 0; i < shape.columns; i += 4)
                sum += ((double)a[i] * b[i] + (double)a[i + 1] * b[i + 1]) +
                       ((double)a[i + 2] * b[i + 2] + (double)a[i + 3] * b[i + 3]);
            product[token * shape.rows + row] = (float)sum;
        }
    }
    return product;
}

static void plain(check_suite *suite, const quant_format *format, product_shape shape) {
    check c = check_begin(suite);
    shape.columns = ROUND_UP(shape.columns, MAX(format->block_values, quant_piece_values(format)));
    float *values = NULL, *x = random_activations(&c, shape);
    gnl_tensor *weights = check_weights(&c, format, shape.columns, shape.rows, &values);
    gnl_tensor *product = op_matmul(weights, check_floats(&c, x, SHAPE(shape.columns, shape.tokens)));
    check_result(&c, product, reference_product(&c, values, x, shape), CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "matmul %s %ux%u, %u token%s", format->name, shape.rows, shape.columns, shape.tokens,
              plural(shape.tokens));
}

static void swiglu(check_suite *suite, const quant_format *format, product_shape shape) {
    check c = check_begin(suite);
    float *gate_values = NULL, *up_values = NULL, *x = random_activations(&c, shape);
    gnl_tensor *input = check_floats(&c, x, SHAPE(shape.columns, shape.tokens));
    gnl_tensor *gate = gnl_silu(op_matmul(check_weights(&c, format, shape.columns, shape.rows, &gate_values), input));
    gnl_tensor *up = op_matmul(check_weights(&c, format, shape.columns, shape.rows, &up_values), input);
    const float *gates = reference_product(&c, gate_values, x, shape);
    float *expected = reference_product(&c, up_values, x, shape);
    for (size_t i = 0; gates && expected && i < (size_t)shape.rows * shape.tokens; i++)
        expected[i] *= gates[i] / (1 + expf(-gates[i]));
    check_result(&c, check_through_bytes(&c, gnl_mul(gate, up)), expected, CHECK_BYTE_TOLERANCE);
    check_end(suite, &c, "swiglu %s %ux%u, %u token%s", format->name, shape.rows, shape.columns, shape.tokens,
              plural(shape.tokens));
}

// On a GPU, the norm runs inside the matvec.
static void normed(check_suite *suite, const quant_format *format, product_shape shape) {
    check c = check_begin(suite);
    float *values = NULL, *weighted = random_activations(&c, shape);
    float *x = check_array(&c, shape.columns, sizeof *x), *norm_weight = check_array(&c, shape.columns, sizeof *x);
    double squares = 0;
    for (size_t i = 0; weighted && x && norm_weight && i < shape.columns; i++) {
        norm_weight[i] = ldexpf(1, (int)(check_random_bits(&c) % 3) - 1);
        x[i] = weighted[i] / norm_weight[i];
        squares += (double)x[i] * x[i];
    }
    gnl_tensor *input = gnl_mul(op_rms_norm(check_floats(&c, x, SHAPE(shape.columns)), 0.01F),
                                check_floats(&c, norm_weight, SHAPE(shape.columns)));
    gnl_tensor *product = op_matmul(check_weights(&c, format, shape.columns, shape.rows, &values), input);
    float *expected = reference_product(&c, values, weighted, shape);
    for (size_t i = 0; expected && i < shape.rows; i++)
        expected[i] /= (float)sqrt(squares / shape.columns + 0.01);
    check_result(&c, product, expected, CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "rms_norm and matmul %s %ux%u", format->name, shape.rows, shape.columns);
}

// The norm of a sum that is also kept, as of a residual stream. The kernel that adds begins it, and the product ends
// it.
static void normed_sum(check_suite *suite, const quant_format *format, product_shape shape) {
    check c = check_begin(suite);
    size_t count = (size_t)shape.columns * shape.tokens;
    float *values = NULL, *weighted = random_activations(&c, shape), *halves = check_array(&c, count, sizeof *halves);
    float *norm_weight = check_array(&c, shape.columns, sizeof *halves);
    for (size_t i = 0; weighted && halves && norm_weight && i < count; i++) {
        if (i < shape.columns)
            norm_weight[i] = ldexpf(1, (int)(check_random_bits(&c) % 3) - 1);
        weighted[i] = ldexpf(weighted[i], -(int)(i / shape.columns % 4));
        halves[i] = weighted[i] / norm_weight[i % shape.columns] / 2;
    }
    gnl_tensor *half = check_floats(&c, halves, SHAPE(shape.columns, shape.tokens)), *sum = gnl_add(half, half);
    gnl_tensor *input = gnl_mul(op_rms_norm(sum, 0.01F), check_floats(&c, norm_weight, SHAPE(shape.columns)));
    gnl_tensor *product = op_matmul(check_weights(&c, format, shape.columns, shape.rows, &values), input);
    float *expected = reference_product(&c, values, weighted, shape);
    for (size_t token = 0; halves && expected && token < shape.tokens; token++) {
        const float *row = halves + token * shape.columns;
        double squares = 0;
        for (size_t i = 0; i < shape.columns; i++)
            squares += 4.0 * row[i] * row[i];
        for (size_t i = 0; i < shape.rows; i++) {
            expected[token * shape.rows + i] /= (float)sqrt(squares / shape.columns + 0.01);
            expected[token * shape.rows + i] += 2 * row[i];
        }
    }
    check_result(&c, gnl_add(product, gnl_slice(sum, 0, 0, shape.rows)), expected, CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "add, rms_norm and matmul %s %ux%u, %u token%s", format->name, shape.rows, shape.columns,
              shape.tokens, plural(shape.tokens));
}

// A product that also begins the next norm, and so keeps its idle threads running. Its own result is what is checked.
static void before_norm(check_suite *suite, const quant_format *format, uint32_t width, uint32_t tokens) {
    check c = check_begin(suite);
    const product_shape shape = {width, width, tokens};
    size_t count = (size_t)width * tokens;
    float *values = NULL, *x = random_activations(&c, shape), *residual = check_random(&c, count, 1);
    gnl_tensor *weights = check_weights(&c, format, width, width, &values);
    gnl_tensor *sum = op_matmul(weights, check_floats(&c, x, SHAPE(width, tokens)));
    sum = gnl_add(sum, check_floats(&c, residual, SHAPE(width, tokens)));
    gnl_tensor *input = gnl_mul(op_rms_norm(sum, 0.01F), check_floats(&c, residual, SHAPE(width)));
    gnl_tensor *nothing = gnl_scale(op_matmul(weights, input), 0);
    float *expected = reference_product(&c, values, x, shape);
    for (size_t i = 0; expected && residual && i < count; i++)
        expected[i] += residual[i];
    check_result(&c, gnl_add(nothing, sum), expected, CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "matmul %s %ux%u before a norm, %u token%s", format->name, width, width, tokens,
              plural(tokens));
}

// Matrices of three formats in one dispatch, where the device can. No part fills its last workgroup.
static void stacked(check_suite *suite, uint32_t tokens) {
    enum { COLUMNS = 512, PARTS = 3, TOTAL = 96 + 32 + 13 };
    static const char *const formats[PARTS] = {"Q4_K", "Q6_K", "Q2_K"};
    static const uint32_t rows[PARTS] = {96, 32, 13};
    check c = check_begin(suite);
    const product_shape shape = {COLUMNS, TOTAL, tokens};
    float *x = random_activations(&c, shape), *all = check_array(&c, (size_t)COLUMNS * TOTAL, sizeof *all);
    gnl_tensor *weights[PARTS], *input = check_floats(&c, x, SHAPE(COLUMNS, tokens));
    for (size_t i = 0, row = 0; i < PARTS; row += rows[i++]) {
        float *values = NULL;
        weights[i] = check_weights(&c, quant_find(formats[i]), COLUMNS, rows[i], &values);
        if (all && values)
            memcpy(all + row * COLUMNS, values, (size_t)rows[i] * COLUMNS * sizeof *all);
    }
    if (matmul_can_stack(weights, PARTS, input))
        check_result(&c, matmul_stacked(weights, PARTS, input), reference_product(&c, all, x, shape),
                     CHECK_FLOAT_TOLERANCE);
    else if (check_is_fine(&c))
        c.graph.error.status = GNL_ERROR_CANCELLED; // not run, and so not reported
    check_end(suite, &c, "matmul of stacked formats, %u token%s", tokens, plural(tokens));
}

static void embedding(check_suite *suite, const quant_format *format) {
    enum { COLUMNS = 512, ROWS = 9, FIRST = 100, COUNT = 4 };
    static const uint32_t ids[COUNT] = {FIRST + 8, FIRST - 1, FIRST, FIRST + ROWS};
    check c = check_begin(suite);
    float *values = NULL;
    gnl_tensor *table = check_weights(&c, format, COLUMNS, ROWS, &values);
    float *expected = check_array(&c, COLUMNS * COUNT, sizeof *expected);
    for (size_t i = 0; values && expected && i < COUNT; i++)
        if (ids[i] - FIRST < ROWS)
            memcpy(expected + i * COLUMNS, values + (size_t)(ids[i] - FIRST) * COLUMNS, COLUMNS * sizeof *values);
    check_result(&c, op_get_rows(table, check_indices(&c, ids, COUNT), FIRST), expected, CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "get_rows %s", format->name);
}

// The kernels differ from one format to another only in these traits, and in the format's own decoding.
static bool is_first_of_its_kind(const quant_format *format) {
    const quant_format *const *first = quant_formats;
    while ((*first)->integer != format->integer || (*first)->half_scales != format->half_scales ||
           (*first)->offsets != format->offsets)
        first++;
    return *first == format;
}

void check_formats(check_suite *suite) {
    for (const quant_format *const *format = quant_formats; *format; format++) {
        if (is_first_of_its_kind(*format))
            continue;
        plain(suite, *format, (product_shape){600, 67, 1});
        plain(suite, *format, (product_shape){600, 67, suite->caps.matrices.m ? 65 : 33});
    }
}

void check_products(check_suite *suite) {
    for (const quant_format *const *format = quant_formats; *format; format++) {
        if (!is_first_of_its_kind(*format))
            continue;
        embedding(suite, *format);
        plain(suite, *format, (product_shape){2280, 67, 1});
        plain(suite, *format, (product_shape){600, 67, 37});
        plain(suite, *format, (product_shape){600, 67, 69});
    }
    const quant_format *q4_0 = quant_find("Q4_0"), *q5_1 = quant_find("Q5_1"), *f16 = quant_find("F16");
    // Long rows, short rows, a few tokens, and workgroups that are widened, joined or bundled.
    static const product_shape shapes[] = {{20000, 5, 1},   {32, 301, 1},    {416, 30, 2},  {416, 30, 3},
                                           {160, 3901, 21}, {512, 3901, 48}, {416, 130, 70}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        plain(suite, q4_0, shapes[i]);
    // Enough work for each larger tile, in a format that is not `quick`.
    static const product_shape tiled[] = {{160, 2601, 70}, {160, 3901, 70}, {160, 3901, 250}};
    for (size_t i = 0; i < COUNT_OF(tiled); i++)
        plain(suite, q5_1, tiled[i]);
    plain(suite, f16, (product_shape){40, 3901, 500});
    normed(suite, quant_find("Q4_K"), (product_shape){5376, 67, 1});
    normed(suite, f16, (product_shape){1064, 67, 1});
    stacked(suite, 1);
    normed_sum(suite, q4_0, (product_shape){1152, 67, 5});
    before_norm(suite, q4_0, 128, 5);
    swiglu(suite, q4_0, (product_shape){1312, 96, 1});
    swiglu(suite, q4_0, (product_shape){160, 96, 37});
    swiglu(suite, q5_1, (product_shape){160, 96, 69});
    swiglu(suite, f16, (product_shape){160, 96, 3});
}

// Each has the sizes at which the knobs take effect.
void check_tuned_products(check_suite *suite, knob_use use, const quant_format *format) {
    if (use == FOR_ONE_TOKEN) {
        plain(suite, format, (product_shape){8448, 67, 1});
        plain(suite, quant_find("F16"), (product_shape){8448, 67, 1});
        normed(suite, format, (product_shape){4096, 67, 1});
        swiglu(suite, format, (product_shape){2304, 96, 1});
    } else if (use == FOR_FEW_TOKENS) {
        plain(suite, format, (product_shape){1024, 3301, 13});
        normed_sum(suite, format, (product_shape){1280, 67, 11});
        swiglu(suite, format, (product_shape){1024, 544, 11});
    } else {
        plain(suite, format, (product_shape){160, 3901, 400});
        plain(suite, quant_find("Q5_1"), (product_shape){160, 3901, 400});
        plain(suite, quant_find("F16"), (product_shape){40, 3901, 400});
    }
}

// Tokens far above and below the range of f16, each held to its own size. One is all zeros, and one has a NaN.
static void any_size(check_suite *suite, const quant_format *format, product_shape shape) {
    enum { ZEROS = 1, BROKEN = 2 };
    check c = check_begin(suite);
    float *values = NULL, *x = random_activations(&c, shape);
    for (size_t i = 0; x && i < (size_t)shape.columns * shape.tokens; i++)
        x[i] = i / shape.columns == ZEROS ? 0 : ldexpf(x[i], (int)(i / shape.columns % 9) * 20 - 80);
    if (x)
        x[(size_t)shape.columns * (BROKEN + 1) - 1] = NAN;
    gnl_tensor *weights = check_weights(&c, format, shape.columns, shape.rows, &values);
    gnl_tensor *product = op_matmul(weights, check_floats(&c, x, SHAPE(shape.columns, shape.tokens)));
    gnl_tensor *output = gnl_copy(check_floats(&c, NULL, SHAPE(shape.rows, shape.tokens)), product);
    check_run(&c, shape.tokens);
    const float *got = output ? check_download(&c, output->memory) : NULL;
    const float *expected = reference_product(&c, values, x, shape);
    for (size_t token = 0, at = 0; got && expected && token < shape.tokens; token++, at += shape.rows) {
        if (token != BROKEN)
            check_compare(&c, got + at, expected + at, shape.rows, CHECK_FLOAT_TOLERANCE);
        else if (!isnan(got[at]))
            (void)GRAPH_FAIL(&c.graph, GNL_ERROR_DEVICE, "a token with a NaN gave %g, but should be NaN", got[at]);
    }
    check_end(suite, &c, "matmul %s %ux%u, tokens of any size", format->name, shape.rows, shape.columns);
}

static void weights_beyond_halves(check_suite *suite, const quant_format *format, float size) {
    product_shape shape = {256, 67, 69};
    check c = check_begin(suite);
    float *values = NULL, *x = random_activations(&c, shape);
    gnl_tensor *weights = check_sized_weights(&c, format, SHAPE(shape.columns, shape.rows), size, &values);
    gnl_tensor *product = op_matmul(weights, check_floats(&c, x, SHAPE(shape.columns, shape.tokens)));
    check_result(&c, product, reference_product(&c, values, x, shape), CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "matmul %s, weights of %g", format->name, size);
}

void check_tensor_core_products(check_suite *suite, bool thorough) {
    any_size(suite, quant_find("Q4_0"), (product_shape){16480, 35, 65});
    plain(suite, quant_find("Q2_K"), (product_shape){256, 67, 69});
    weights_beyond_halves(suite, quant_find("Q2_K"), 1e5F);
    swiglu(suite, quant_find("Q4_1"), (product_shape){160, 96, 69});
    normed_sum(suite, quant_find("BF16"), (product_shape){1024, 68, 21}); // in splits
    if (!thorough)
        return;
    weights_beyond_halves(suite, quant_find("BF16"), 1e20F);
    weights_beyond_halves(suite, quant_find("BF16"), 1e-20F);
    plain(suite, quant_find("Q4_K"), (product_shape){2048, 260, 130});
    swiglu(suite, quant_find("F16"), (product_shape){160, 1952, 500});
    weights_beyond_halves(suite, quant_find("MXFP4"), 1e20F);
    weights_beyond_halves(suite, quant_find("MXFP4"), 1e-20F);
    // Enough work for each larger tile.
    static const uint32_t tokens[] = {13, 20, 40, 70, 250, 500};
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        uint32_t rows = tokens[i] <= 64 ? 7808 : 1952;
        plain(suite, quant_find(tokens[i] <= 16 ? "F16" : "Q6_K"), (product_shape){256, 2 * rows - 3, tokens[i]});
        swiglu(suite, quant_find("Q4_0"), (product_shape){160, tokens[i] <= 64 ? 96 : rows, tokens[i]});
    }
}
