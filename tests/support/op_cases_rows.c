// Norms, reductions and sorting.
#include "support/op_cases.h"

#include <stdlib.h>

static void normalize(const float *x, float *out, size_t count, gnl_norm_kind kind, double epsilon) {
    double mean = 0, squares = 0;
    for (size_t i = 0; i < count && kind == GNL_NORM_LAYER; i++)
        mean += x[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (x[i] - mean) * (x[i] - mean);
    double divisor = kind == GNL_NORM_L2 ? fmax(sqrt(squares), epsilon) : sqrt(squares / (double)count + epsilon);
    for (size_t i = 0; i < count; i++)
        out[i] = (float)((x[i] - mean) / divisor);
}

static void check_norm(op_suite *s, gnl_norm_kind kind, tensor_shape shape, unsigned layout) {
    check c = op_begin(s);
    sample x = sample_random(&c, shape, layout), expected = sample_blank(&c, shape);
    for (size_t i = 0; i < sample_count(x); i += x.size[0])
        normalize(x.values + i, expected.values + i, x.size[0], kind, 0.1);
    sample_expect(&c, gnl_norm(x.tensor, kind, 0.1F), expected, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "norm %d of %u", kind, x.size[0]);
}

// Values far from zero would lose their variance in a sum of squares.
static void check_group_norm(op_suite *s, tensor_shape shape, uint32_t groups) {
    uint32_t plane = shape.sizes[0] * shape.sizes[1], channels = shape.sizes[2], size = (channels - 1) / groups + 1;
    check c = op_begin(s);
    sample x = sample_random(&c, shape, AS_F32), expected = sample_blank(&c, shape);
    FOR_PLACES (p, x)
        x.values[p.index] += 100 + (float)p.at[2];
    sample_upload(&c, &x, AS_STRIDED);
    FOR_PLACES (p, x)
        if (p.at[0] == 0 && p.at[1] == 0 && p.at[2] % size == 0)
            normalize(x.values + p.index, expected.values + p.index, plane * MIN(size, channels - p.at[2]),
                      GNL_NORM_LAYER, 1e-5);
    sample_expect(&c, gnl_group_norm(x.tensor, groups, 1e-5F), expected, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "group norm of %u channels", channels);
}

typedef enum sum_op { ROW_SUM, ROW_MEAN, SUM, CUMSUM } sum_op;

static void check_sum(op_suite *s, sum_op kind, tensor_shape shape, unsigned layout) {
    gnl_tensor *(*const functions[])(gnl_tensor *) = {gnl_row_sum, gnl_row_mean, gnl_sum, gnl_cumsum};
    check c = op_begin(s);
    sample x = sample_random(&c, shape, layout);
    shape.sizes[0] = kind == CUMSUM ? x.size[0] : 1;
    sample expected = sample_blank(&c, kind == SUM ? SHAPE(1) : shape);
    double sum = 0;
    FOR_PLACES (p, x) {
        sum = (p.at[0] || kind == SUM ? sum : 0) + x.values[p.index];
        *sample_at(expected, p.at[0], p.at[1], p.at[2], p.at[3]) = (float)(kind == ROW_MEAN ? sum / x.size[0] : sum);
    }
    sample_expect(&c, functions[kind](x.tensor), expected, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "sum %d of %u", kind, x.size[0]);
}

typedef struct ranked {
    float value;
    uint32_t column;
} ranked;

static int compare_ranked(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return a->column < b->column ? -1 : 1;
}

typedef enum order_op { ASCENDING, DESCENDING, TOP_K, ARGMAX } order_op;

// With many ties, both zeros and both infinities.
static void check_order(op_suite *s, order_op kind, tensor_shape shape, uint32_t kept, unsigned layout) {
    check c = op_begin(s);
    sample x = sample_random(&c, shape, AS_F32);
    FOR_PLACES (p, x)
        x.values[p.index] = p.index % 997 == 5 ? x.values[p.index] * INFINITY : roundf(x.values[p.index] * 40);
    sample_upload(&c, &x, layout);
    shape.sizes[0] = kept;
    sample expected = sample_blank(&c, shape);
    ranked *row = arena_alloc(&c.graph.memory, x.size[0], sizeof *row);
    FOR_PLACES (p, x) {
        row[p.at[0]] = (ranked){kind == ASCENDING ? x.values[p.index] : -x.values[p.index], p.at[0]};
        if (p.at[0] + 1 < x.size[0])
            continue;
        qsort(row, x.size[0], sizeof *row, compare_ranked);
        for (uint32_t i = 0; i < kept; i++)
            *sample_at(expected, i, p.at[1], p.at[2], p.at[3]) = (float)row[i].column;
    }
    if (kind <= DESCENDING)
        sample_expect(&c, gnl_argsort(x.tensor, kind == DESCENDING), expected, 0);
    else
        sample_expect(&c, kind == TOP_K ? gnl_top_k(x.tensor, kept) : gnl_argmax(x.tensor), expected, 0);
    check_end(&s->suite, &c, "order %d of %u", kind, x.size[0]);
}

static void check_count_equal(op_suite *s) {
    check c = op_begin(s);
    sample a = sample_random(&c, SHAPE(101, 7, 3), AS_F32), b = sample_random(&c, SHAPE(101, 7, 3), AS_F32);
    sample expected = sample_blank(&c, SHAPE(1));
    FOR_PLACES (p, a)
        expected.values[0] += (float)((int)(a.values[p.index] * 4) == (int)(b.values[p.index] * 4));
    gnl_tensor *left = gnl_cast(gnl_scale(a.tensor, 4), GNL_I32), *right = gnl_cast(gnl_scale(b.tensor, 4), GNL_I32);
    sample_expect(&c, gnl_count_equal(gnl_transpose(left, 0, 2), gnl_transpose(right, 0, 2)), expected, 0);
    check_end(&s->suite, &c, "count equal");
}

void op_cases_rows(op_suite *s) {
    check_norm(s, GNL_NORM_LAYER, SHAPE(133, 3, 2, 2), AS_STRIDED);
    check_norm(s, GNL_NORM_RMS, SHAPE(9001, 3), AS_F16);
    check_norm(s, GNL_NORM_RMS, SHAPE(288, 5), AS_F32);
    check_norm(s, GNL_NORM_L2, SHAPE(1, 70), AS_F32);
    check_group_norm(s, SHAPE(9, 7, 11, 2), 4);
    check_group_norm(s, SHAPE(3, 1, 70001, 2), 2);
    check_sum(s, ROW_SUM, SHAPE(33, 5, 3), AS_STRIDED);
    check_sum(s, ROW_MEAN, SHAPE(516, 3), AS_F32);
    check_sum(s, SUM, SHAPE(5, 7, 3, 2), AS_F32);
    check_sum(s, CUMSUM, SHAPE(9003, 2), AS_F32);
    check_sum(s, CUMSUM, SHAPE(7, 3, 2), AS_STRIDED);
    check_order(s, ASCENDING, SHAPE(2500, 2), 2500, AS_F32);
    check_order(s, DESCENDING, SHAPE(7, 5, 3), 7, AS_STRIDED);
    check_order(s, TOP_K, SHAPE(2100, 2), 131, AS_F32);
    check_order(s, ARGMAX, SHAPE(301, 11), 1, AS_F32);
    check_count_equal(s);
    s->binding_bytes = 2600;
    check_sum(s, ROW_SUM, SHAPE(150, 5, 2), AS_F32);
    s->binding_bytes = 0;
}
