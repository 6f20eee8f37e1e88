// LoRA's term: within a matvec, and after any other product.
#include "ops/low_rank.h"

#include "base/numbers.h"
#include "base/plural.h"
#include "check/check.h"
#include "ops/ops.h"

#include <math.h>

typedef struct adapted_case {
    const char *format, *down_format;
    uint32_t columns, tokens;
    low_rank_desc desc; // with two outputs
    bool twins;         // two such products, which are multiplied, of a norm
} adapted_case;

// Multiplies `expected` by the result for `values`, which are those of `x`.
static gnl_tensor *adapted_product(check *c, const adapted_case *a, gnl_tensor *x, const float *values,
                                   gnl_tensor *exchange, float *expected) {
    uint32_t rank = a->desc.rank, first_rows = a->desc.ends[0], rows = a->desc.ends[1];
    float *own = NULL, *down = NULL, *up = check_random(c, (size_t)rows * rank, 0.5F);
    gnl_tensor *weights = check_weights(c, quant_find(a->format), a->columns, rows, &own);
    const low_rank term = {a->desc, check_weights(c, quant_find(a->down_format), a->columns, 2 * rank, &down),
                           check_floats(c, up, SHAPE(rank, rows)), exchange};
    for (size_t i = 0; own && down && up && i < (size_t)a->tokens * rows; i++) {
        const float *input = values + i / rows * a->columns;
        size_t row = i % rows;
        double sum = check_dot(own + row * a->columns, input, a->columns);
        for (size_t r = 0; r < rank; r++)
            sum += up[row * rank + r] *
                   check_dot(down + ((row < first_rows ? 0 : rank) + r) * a->columns, input, a->columns);
        expected[i] *= (float)sum;
    }
    if (matmul_can_adapt(&weights, 1, x, &term))
        return matmul_adapted(&weights, 1, x, &term);
    gnl_tensor *lowered = op_matmul(term.down, x), *y = op_matmul(weights, x);
    gnl_tensor *whole = check_floats(c, NULL, SHAPE(rows, a->tokens));
    for (uint32_t output = 0, first = 0; output < 2; first = a->desc.ends[output++]) {
        uint32_t count = a->desc.ends[output] - first;
        gnl_copy(gnl_slice(whole, 0, first, count),
                 op_add_low_rank(gnl_slice(y, 0, first, count), gnl_slice(lowered, 0, output * rank, rank),
                                 gnl_slice(term.up, 1, first, count)));
    }
    return whole;
}

static void run_case(check_suite *suite, adapted_case a) {
    check c = check_begin(suite);
    size_t inputs = (size_t)a.columns * a.tokens, results = (size_t)a.desc.ends[1] * a.tokens;
    float *values = check_array(&c, inputs, sizeof *values), *expected = check_array(&c, results, sizeof *expected);
    float *ones = check_array(&c, a.columns, sizeof *ones);
    if (values && expected && ones) {
        // Rounding to 8 bits leaves these as they are, and so does a norm.
        for (size_t i = 0; i < inputs; i++)
            values[i] = check_random_bits(&c) & 16 ? 1 : -1;
        for (size_t i = 0; i < results; i++)
            expected[i] = 1;
        for (size_t i = 0; i < a.columns; i++)
            ones[i] = 1;
        uint32_t words = 2 * a.desc.rank * LOW_RANK_COPIES;
        gnl_tensor *x = check_floats(&c, values, SHAPE(a.columns, a.tokens)),
                   *exchange = op_exchange(&c.graph, 2 * words);
        if (a.twins)
            x = gnl_mul(op_rms_norm(x, 0), check_floats(&c, ones, SHAPE(a.columns)));
        gnl_tensor *result = adapted_product(&c, &a, x, values, gnl_slice(exchange, 0, 0, words), expected);
        if (a.twins)
            result =
                gnl_mul(result, adapted_product(&c, &a, x, values, gnl_slice(exchange, 0, words, words), expected));
        check_result(&c, result, expected, 2 * CHECK_FLOAT_TOLERANCE);
    }
    check_end(suite, &c, "%s with a term of rank %u, %u token%s%s%s", a.format, a.desc.rank, a.tokens, plural(a.tokens),
              a.twins ? ", twins" : "", a.desc.patience ? "" : ", unshared");
}

void check_low_rank(check_suite *suite) {
    run_case(suite, (adapted_case){"Q4_0", "Q8_0", 160, 1, {20, {40, 96}, LOW_RANK_PATIENCE}, true});
    run_case(suite, (adapted_case){"BF16", "F16", 1096, 1, {4, {12, 27}, 0}, false});
    run_case(suite, (adapted_case){"BF16", "F16", 1096, 1, {4, {12, 27}, LOW_RANK_PATIENCE}, false});
    run_case(suite, (adapted_case){"F32", "F32", 40, 2, {8, {12, 27}, LOW_RANK_PATIENCE}, false});
}
