// Elementwise ops, views, norms, RoPE and cache writes.
#include "base/half.h"
#include "base/numbers.h"
#include "check/check.h"

// Odd sizes, an unaligned view, a transposed f16 operand, repeats, and values that overflow f16 and exp.
static void elementwise(check_suite *suite) {
    enum { WIDE = 41, COLUMNS = 37, ROWS = 5, LAYERS = 3, SKIP = 3 };
    check c = check_begin(suite);
    float *a = check_random(&c, WIDE * ROWS * LAYERS, 300), *b = check_random(&c, ROWS * COLUMNS, 2);
    float *per_layer = check_random(&c, LAYERS, 1),
          *expected = check_array(&c, COLUMNS * ROWS * LAYERS, sizeof *expected);
    if (a && b && per_layer && expected) {
        gnl_tensor *view = gnl_slice(check_floats(&c, a, SHAPE(WIDE, ROWS, LAYERS)), 0, SKIP, COLUMNS);
        gnl_tensor *x = gnl_mul(view, gnl_transpose(check_halves(&c, b, SHAPE(ROWS, COLUMNS)), 0, 1));
        x = gnl_scale(gnl_silu(gnl_add(x, check_floats(&c, per_layer, SHAPE(1, 1, LAYERS)))), 1000);
        for (size_t i = 0; i < COLUMNS * ROWS * LAYERS; i++) {
            size_t column = i % COLUMNS, row = i / COLUMNS;
            double sum = (double)a[row * WIDE + SKIP + column] * b[column * ROWS + row % ROWS] + per_layer[row / ROWS];
            expected[i] = (float)(1000 * sum / (1 + exp(-sum)));
        }
        check_result(&c, x, expected, CHECK_FLOAT_TOLERANCE);
    }
    check_end(suite, &c, "mul, add, silu and scale on views");
}

static void in_place(check_suite *suite) {
    enum { SIZE = 50 };
    check c = check_begin(suite);
    float *a = check_random(&c, SIZE * SIZE, 1), *expected = check_array(&c, SIZE * SIZE, sizeof *expected);
    gnl_tensor *x = check_floats(&c, a, SHAPE(SIZE, SIZE));
    gnl_copy(x, gnl_add(x, gnl_transpose(x, 0, 1)));
    gnl_copy(gnl_slice(x, 1, 0, 1), gnl_slice(x, 1, 1, 1));
    for (size_t i = 0; a && expected && i < SIZE * SIZE; i++) {
        size_t column = i % SIZE, row = MAX(i / SIZE, 1);
        expected[i] = a[row * SIZE + column] + a[column * SIZE + row];
    }
    check_result(&c, x, expected, CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "add and copy in place");
}

static void rms_norm(check_suite *suite, uint32_t columns, uint32_t rows, float size) {
    check c = check_begin(suite);
    float *x = check_random(&c, (size_t)columns * rows, size), *weight = check_random(&c, columns, 1);
    float *expected = check_array(&c, (size_t)columns * rows, sizeof *expected);
    for (size_t row = 0; x && weight && expected && row < rows; row++) {
        double squares = 0;
        for (size_t i = 0; i < columns; i++)
            squares += (double)x[row * columns + i] * x[row * columns + i];
        for (size_t i = 0; i < columns; i++)
            expected[row * columns + i] = (float)(x[row * columns + i] * weight[i] / sqrt(squares / columns + 1e-5));
    }
    gnl_tensor *normed = op_rms_norm(check_floats(&c, x, SHAPE(columns, rows)), 1e-5F);
    normed = gnl_mul(normed, check_floats(&c, weight, SHAPE(columns)));
    bool to_bytes = columns % 32 == 0;
    check_result(&c, to_bytes ? check_through_bytes(&c, normed) : normed, expected,
                 to_bytes ? CHECK_BYTE_TOLERANCE : CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "rms_norm %ux%u%s", rows, columns, to_bytes ? ", to bytes" : "");
}

enum { HEAD = 16, WIDTH = 3 * HEAD, TOKENS = 4 };

typedef enum rope_kind { PLAIN_ROPE, LONG_ROPE, GRID_ROPE } rope_kind;

static void rope(check_suite *suite, rope_kind kind) {
    static const char *const labels[] = {"", "long ", "grid "};
    static const uint32_t grid_rows[TOKENS] = {0, 3, 40000, 7}, grid_columns[TOKENS] = {9, 0, 2, 65535};
    enum { SHORT_LENGTH = 778 };
    static const uint32_t positions[TOKENS] = {0, 1, 777, 1000003}, lengths[TOKENS] = {1, 779, 778, 1000004};
    check c = check_begin(suite);
    float *x = check_random(&c, WIDTH * TOKENS, 1), *expected = check_array(&c, WIDTH * TOKENS, sizeof *expected);
    uint32_t table[2 * HEAD];
    for (size_t i = 0; i < COUNT_OF(table); i += 2) {
        table[i] = check_random_bits(&c) >> i % HEAD;
        table[i + 1] = float_bits(1 + (float)(i % HEAD) / HEAD);
    }
    uint32_t grid_places[TOKENS], *axes = table + HEAD;
    for (size_t i = 0; i < TOKENS; i++)
        grid_places[i] = grid_place(grid_rows[i], grid_columns[i]);
    for (size_t i = 0; kind == GRID_ROPE && i < HEAD; i++)
        axes[i] = i / 2 % 3 == 1 + i % 2;
    for (size_t i = 0; x && expected && i < WIDTH * TOKENS; i += 2) {
        uint32_t position = positions[i / WIDTH];
        if (kind == GRID_ROPE)
            position += axes[i % HEAD] * grid_rows[i / WIDTH] + axes[i % HEAD + 1] * grid_columns[i / WIDTH];
        const uint32_t *pair = table + (kind == LONG_ROPE && lengths[i / WIDTH] > SHORT_LENGTH ? HEAD : 0) + i % HEAD;
        double angle = pair[0] * 0x1p-32 * 6.283185307179586 * position;
        double factor = float_from_bits(pair[1]);
        expected[i] = (float)(factor * (x[i] * cos(angle) - x[i + 1] * sin(angle)));
        expected[i + 1] = (float)(factor * (x[i] * sin(angle) + x[i + 1] * cos(angle)));
    }
    gnl_tensor *turns = graph_external(&c.graph, TENSOR_U32, SHAPE(HEAD, 2), check_memory(&c, table, sizeof table));
    gnl_tensor *rows = check_floats(&c, x, SHAPE(WIDTH, TOKENS)), *places = check_indices(&c, positions, TOKENS);
    gnl_tensor *turned = NULL;
    if (kind == LONG_ROPE)
        turned = op_long_rope(rows, places, turns, check_indices(&c, lengths, TOKENS), SHORT_LENGTH);
    else if (kind == GRID_ROPE)
        turned = op_grid_rope(rows, places, turns, check_indices(&c, grid_places, TOKENS));
    else
        turned = op_rope(rows, places, turns);
    check_result(&c, turned, expected, 0x1p-10); // WGSL promises sin and cos to 2^-11
    check_end(suite, &c, "%srope", labels[kind]);
}

static void set_rows(check_suite *suite) {
    enum { CACHE_ROWS = 6 };
    static const uint32_t ids[TOKENS] = {5, UINT32_MAX, 0, 3};
    check c = check_begin(suite);
    float *x = check_random(&c, WIDTH * TOKENS, 90000), *expected = check_random(&c, WIDTH * CACHE_ROWS, 30000);
    if (x && expected) {
        gnl_tensor *cache = check_halves(&c, expected, SHAPE(WIDTH, CACHE_ROWS));
        for (size_t i = 0; i < WIDTH * TOKENS; i++)
            if (ids[i / WIDTH] < CACHE_ROWS)
                expected[(size_t)ids[i / WIDTH] * WIDTH + i % WIDTH] = fminf(fmaxf(x[i], -65504), 65504);
        op_set_rows(cache, check_floats(&c, x, SHAPE(WIDTH, TOKENS)), check_indices(&c, ids, TOKENS));
        check_result(&c, cache, expected, 0x1p-10); // f16, rounded either way
    }
    check_end(suite, &c, "set_rows to f16");
}

static void get_rows(check_suite *suite) {
    static const uint32_t ids[TOKENS] = {2, 3, 0, 2};
    check c = check_begin(suite);
    float *table = check_random(&c, WIDTH * 3, 1), *expected = check_array(&c, WIDTH * TOKENS, sizeof *expected);
    for (size_t i = 0; table && expected && i < WIDTH * TOKENS; i++)
        expected[i] = ids[i / WIDTH] < 3 ? table[(size_t)ids[i / WIDTH] * WIDTH + i % WIDTH] : 0;
    gnl_tensor *rows = op_get_rows(check_floats(&c, table, SHAPE(WIDTH, 3)), check_indices(&c, ids, TOKENS), 0);
    check_result(&c, rows, expected, 0);
    check_end(suite, &c, "get_rows of activations");
}

void check_rows(check_suite *suite) {
    elementwise(suite);
    in_place(suite);
    rms_norm(suite, 576, 1, 0.01F);
    rms_norm(suite, 576, 2, 1);
    rms_norm(suite, 1001, 3, 1e6F);
    rms_norm(suite, 9001, 1, 1);
    rope(suite, PLAIN_ROPE);
    rope(suite, LONG_ROPE);
    rope(suite, GRID_ROPE);
    set_rows(suite);
    get_rows(suite);
}
