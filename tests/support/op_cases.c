#include "support/op_cases.h"

#include "support/testing.h"

void op_cases_all(op_suite *s) {
    op_cases_products(s);
    op_cases_windows(s);
    op_cases_rows(s);
    op_cases_attention(s);
    op_cases_layout(s);
    op_cases_scans(s);
}

check op_begin(const op_suite *s) {
    check c = check_begin(&s->suite);
    c.graph.shares_shaders = s->shares_shaders;
    c.graph.rounds_to_halves = s->tensor_cores;
    if (s->binding_bytes)
        c.graph.caps.max_binding_bytes = s->binding_bytes;
    return c;
}

void op_expect_tensor_cores(const op_suite *s, check *c) {
    if (!c->plans_only && c->plan && c->plan->tensor_cores != s->tensor_cores)
        (void)GRAPH_FAIL(&c->graph, GNL_ERROR_DEVICE, "it should %srun on tensor cores", s->tensor_cores ? "" : "not ");
}

sample sample_blank(check *c, tensor_shape shape) {
    sample x = {0};
    for (int axis = 0; axis < 4; axis++)
        x.size[axis] = MAX(shape.sizes[axis], 1);
    x.values = arena_alloc(&c->graph.memory, sample_count(x), sizeof *x.values);
    assert_non_null(x.values);
    return x;
}

static gnl_tensor *upload(check *c, sample x, bool half) {
    tensor_shape shape = SHAPE(x.size[0], x.size[1], x.size[2], x.size[3]);
    return half ? check_halves(c, x.values, shape) : check_floats(c, x.values, shape);
}

void sample_upload(check *c, sample *x, unsigned layout) {
    if (!(layout & AS_STRIDED)) {
        x->tensor = upload(c, *x, layout & AS_F16);
        return;
    }
    sample stored = sample_blank(c, SHAPE(x->size[1] + 2, x->size[0], x->size[2], x->size[3]));
    for (size_t i = 0; i < sample_count(stored); i++)
        stored.values[i] = NAN;
    FOR_PLACES (p, *x)
        *sample_at(stored, p.at[1] + 1, p.at[0], p.at[2], p.at[3]) = x->values[p.index];
    x->tensor = gnl_transpose(gnl_slice(upload(c, stored, layout & AS_F16), 0, 1, x->size[1]), 0, 1);
    FOR_PLACES (p, *x)
        x->values[p.index] = *sample_at(stored, p.at[1] + 1, p.at[0], p.at[2], p.at[3]);
}

sample sample_random(check *c, tensor_shape shape, unsigned layout) {
    sample x = sample_blank(c, shape);
    float size = (layout & AS_HUGE ? 1e9F : 1) * (layout & AS_TINY ? 1e-9F : 1);
    for (size_t i = 0; i < sample_count(x); i++)
        x.values[i] = random_signed(&c->seed) * size;
    sample_upload(c, &x, layout);
    return x;
}

void sample_expect(check *c, gnl_tensor *result, sample expected, double tolerance) {
    if (result && memcmp(result->shape, expected.size, sizeof expected.size) != 0)
        (void)GRAPH_FAIL(&c->graph, GNL_ERROR_DEVICE, "the shape %s is wrong", TENSOR_TEXT(result));
    if (!result)
        (void)GRAPH_FAIL(&c->graph, GNL_ERROR_DEVICE, "there is no result");
    check_result(c, result, expected.values, tolerance);
}
