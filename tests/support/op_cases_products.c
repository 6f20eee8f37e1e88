// Products, and the windows that are computed as products or like them.
#include "support/op_cases.h"

typedef struct product_case {
    uint32_t k, m, n, a_batches[2], b_batches[2];
    unsigned a_layout, b_layout;
    bool outer;
    uint32_t binding_bytes;
} product_case;

static void run_product(op_suite *s, product_case t) {
    s->binding_bytes = t.binding_bytes;
    check c = op_begin(s);
    const uint32_t *few = t.a_batches, *many = t.b_batches;
    sample a = sample_random(&c, SHAPE(t.k, t.m, few[0], few[1]), t.a_layout);
    sample b = sample_random(&c, SHAPE(t.k, t.n, many[0], many[1]), t.b_layout);
    sample expected = sample_blank(&c, SHAPE(t.m, t.n, many[0], many[1]));
    FOR_PLACES (p, expected) {
        const float *left = sample_at(a, 0, p.at[0], p.at[2] * few[0] / many[0], p.at[3] * few[1] / many[1]);
        const float *right = sample_at(b, 0, p.at[1], p.at[2], p.at[3]);
        for (uint32_t j = 0; j < t.k; j++)
            expected.values[p.index] += left[j] * right[j];
    }
    gnl_tensor *result =
        t.outer ? gnl_outer_product(gnl_contiguous(gnl_transpose(a.tensor, 0, 1)), gnl_transpose(b.tensor, 0, 1))
                : gnl_batched_matmul(a.tensor, b.tensor);
    sample_expect(&c, result, expected, CHECK_FLOAT_TOLERANCE);
    op_expect_tensor_cores(s, &c);
    check_end(&s->suite, &c, "product %u x %u x %u", t.m, t.n, t.k);
    s->binding_bytes = 0;
}

void op_cases_products(op_suite *s) {
    static const product_case cases[] = {
        {1, 1, 1, {1, 1}, {1, 1}, AS_F32, AS_F32, false, 0},
        {67, 13, 5, {2, 3}, {4, 6}, AS_F16 | AS_STRIDED, AS_F32, false, 0},
        {1032, 37, 1, {1, 1}, {1, 1}, AS_F16, AS_F32, false, 0},
        {19, 7, 9, {2, 1}, {2, 2}, AS_F32, AS_F16, true, 0},
        {136, 131, 129, {2, 1}, {4, 1}, AS_F16, AS_F32, false, 0},
        {77, 50, 370, {1, 2}, {3, 2}, AS_F32 | AS_STRIDED, AS_F16 | AS_STRIDED, false, 0},
        {9, 1443, 1410, {1, 1}, {1, 1}, AS_F32, AS_F32, true, 0},
        {40, 21, 30, {2, 1}, {6, 1}, AS_F32, AS_F32, false, 3000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        run_product(s, cases[i]);
}

typedef enum window_op {
    CONV,
    COLUMNS_PRODUCT,
    DEPTHWISE,
    TRANSPOSED,
    IM2COL,
    MAX_POOL,
    MEAN_POOL,
    INSIDE_POOL
} window_op;

typedef struct window_case {
    window_op kind;
    uint32_t in[3], channels, out_channels, batch;
    gnl_window window; // with every axis filled in
    unsigned layout;
} window_case;

// `sizes` along the window's axes, then `inner` and `outer`, which are one axis in a volume.
static tensor_shape with_planes(uint32_t axes, const uint32_t sizes[3], uint32_t inner, uint32_t outer) {
    if (axes == 1)
        return SHAPE(sizes[0], inner, outer);
    return axes == 2 ? SHAPE(sizes[0], sizes[1], inner, outer) : SHAPE(sizes[0], sizes[1], sizes[2], inner * outer);
}

// A tap of a window that lies on the wide image: the input, or a transposed result.
typedef struct meeting {
    size_t narrow, wide, tap; // indices within one plane
} meeting;

static meeting *list_meetings(check *c, const gnl_window *w, const uint32_t narrow[3], const uint32_t wide[3],
                              size_t *count) {
    sample spots = {.size = {narrow[0], narrow[1], narrow[2], 1}};
    sample taps = {.size = {w->size[0], w->size[1], w->size[2], 1}};
    meeting *list = arena_alloc(&c->graph.memory, sample_count(spots) * sample_count(taps), sizeof *list);
    *count = 0;
    FOR_PLACES (spot, spots) {
        FOR_PLACES (tap, taps) {
            size_t index = 0;
            bool inside = true;
            for (int axis = 2; axis >= 0; axis--) {
                uint32_t at = spot.at[axis] * w->stride[axis] + tap.at[axis] * w->dilation[axis] - w->padding[axis];
                inside &= at < wide[axis];
                index = index * wide[axis] + at;
            }
            if (inside)
                list[(*count)++] = (meeting){spot.index, index, tap.index};
        }
    }
    return list;
}

static void fill_plane(window_op kind, const meeting *list, size_t count, const float *in, const float *filters,
                       float *out, size_t width) {
    for (size_t i = 0, first = 0; i < count; i++) {
        meeting m = list[i];
        first = list[first].narrow == m.narrow ? first : i;
        if (kind == TRANSPOSED)
            out[m.wide] += in[m.narrow] * filters[m.tap];
        else if (kind == IM2COL)
            out[m.narrow * width + m.tap] = in[m.wide];
        else if (kind == MAX_POOL)
            out[m.narrow] = first == i ? in[m.wide] : fmaxf(out[m.narrow], in[m.wide]);
        else if (kind == MEAN_POOL)
            out[m.narrow] += in[m.wide] / (float)width;
        else if (kind == INSIDE_POOL)
            out[m.narrow] += (in[m.wide] - out[m.narrow]) / (float)(i - first + 1);
        else
            out[m.narrow] += in[m.wide] * filters[m.tap];
    }
}

// As ggml spells the convolution of an image.
static gnl_tensor *multiply_columns(gnl_tensor *filters, gnl_tensor *x, gnl_window window) {
    gnl_tensor *columns = gnl_im2col(x, window);
    if (!columns || !filters)
        return NULL;
    const uint32_t *size = columns->shape, channels = filters->shape[3];
    gnl_tensor *product = gnl_batched_matmul(gnl_reshape(columns, SHAPE(size[0], tensor_rows(columns))),
                                             gnl_reshape(filters, SHAPE(size[0], channels)));
    return gnl_transpose(gnl_reshape(product, SHAPE(size[1], size[2], size[3], channels)), 2, 3);
}

static gnl_tensor *apply(window_op kind, gnl_tensor *filters, gnl_tensor *x, gnl_window window) {
    if (kind >= MAX_POOL)
        return gnl_pool(x, (gnl_pool_kind)(kind - MAX_POOL), window);
    if (kind == IM2COL)
        return gnl_im2col(x, window);
    if (kind == COLUMNS_PRODUCT)
        return multiply_columns(filters, x, window);
    if (kind == DEPTHWISE)
        return gnl_conv_depthwise(filters, x, window);
    return (kind == CONV ? gnl_conv : gnl_conv_transposed)(filters, x, window);
}

static void run_window(op_suite *s, window_case t) {
    check c = op_begin(s);
    gnl_window w = t.window;
    w.channels = t.channels;
    uint32_t out[3], taps = w.size[0] * w.size[1] * w.size[2];
    for (int axis = 0; axis < 3; axis++) {
        uint32_t reach = (w.size[axis] - 1) * w.dilation[axis] + 1;
        out[axis] = t.kind == TRANSPOSED ? (t.in[axis] - 1) * w.stride[axis] + reach - 2 * w.padding[axis]
                                         : (t.in[axis] + 2 * w.padding[axis] - reach) / w.stride[axis] + 1;
    }
    bool mixes = t.kind == CONV || t.kind == COLUMNS_PRODUCT || t.kind == TRANSPOSED;
    uint32_t inputs = mixes ? t.channels : 1, outputs = mixes ? t.out_channels : t.channels;
    size_t in_plane = (size_t)t.in[0] * t.in[1] * t.in[2], out_plane = (size_t)out[0] * out[1] * out[2], count;
    sample x = sample_random(&c, with_planes(w.axes, t.in, t.channels, t.batch), t.layout);
    sample filters = sample_random(&c,
                                   t.kind == TRANSPOSED ? with_planes(w.axes, w.size, outputs, inputs)
                                                        : with_planes(w.axes, w.size, inputs, outputs),
                                   (t.layout & AS_STRIDED) | AS_F16);
    tensor_shape columns = w.axes == 1 ? SHAPE(taps * t.channels, out[0], t.batch)
                                       : SHAPE(taps * t.channels, out[0], out[1], out[2] * t.batch);
    sample expected = sample_blank(&c, t.kind == IM2COL ? columns : with_planes(w.axes, out, outputs, t.batch));
    const meeting *list =
        list_meetings(&c, &w, t.kind == TRANSPOSED ? t.in : out, t.kind == TRANSPOSED ? out : t.in, &count);
    FOR_PLACES (p, ((sample){.size = {inputs, outputs, t.batch, 1}})) {
        size_t from = p.at[0], to = p.at[1], batch = p.at[2];
        size_t first =
            t.kind == IM2COL ? (batch * out_plane * outputs + to) * taps : (batch * outputs + to) * out_plane;
        fill_plane(t.kind, list, count, x.values + (batch * t.channels + (mixes ? from : to)) * in_plane,
                   filters.values + (t.kind == TRANSPOSED ? from * outputs + to : to * inputs + from) * taps,
                   expected.values + first, t.kind == IM2COL ? taps * outputs : taps);
    }
    sample_expect(&c, apply(t.kind, filters.tensor, x.tensor, w), expected, CHECK_FLOAT_TOLERANCE);
    for (size_t i = 0; c.plan && t.kind == COLUMNS_PRODUCT && i < c.plan->step_count; i++)
        if (strstr(c.plan->steps[i].label, "im2col"))
            (void)GRAPH_FAIL(&c.graph, GNL_ERROR_DEVICE, "the columns were stored");
    op_expect_tensor_cores(s, &c);
    check_end(&s->suite, &c, "window op %d over %u x %u x %u", t.kind, t.in[0], t.in[1], t.in[2]);
}

void op_cases_windows(op_suite *s) {
    const gnl_window signal = {1, {4, 1, 1}, {3, 1, 1}, {2, 1, 1}, {2, 0, 0}, 0};
    const gnl_window image = {2, {3, 2, 1}, {1, 2, 1}, {1, 3, 1}, {1, 2, 0}, 0};
    const gnl_window volume = {3, {2, 3, 2}, {2, 1, 3}, {1, 1, 2}, {0, 1, 1}, 0};
    const window_case cases[] = {
        {CONV, {23, 1, 1}, 3, 5, 2, signal, AS_F32},
        {CONV, {9, 7, 1}, 3, 2, 2, image, AS_STRIDED},
        {CONV, {7, 5, 6}, 2, 3, 2, volume, AS_F32},
        {CONV, {61, 67, 1}, 13, 29, 2, image, AS_F32},
        {CONV, {27, 15, 22}, 11, 41, 2, volume, AS_F16 | AS_STRIDED},
        {COLUMNS_PRODUCT, {9, 7, 1}, 3, 2, 2, image, AS_F32},
        {TRANSPOSED, {7, 1, 1}, 3, 2, 2, signal, AS_F32},
        {TRANSPOSED, {3, 4, 2}, 2, 3, 2, volume, AS_F32},
        {TRANSPOSED, {41, 30, 1}, 17, 19, 2, image, AS_F32},
        {DEPTHWISE, {9, 7, 1}, 5, 0, 2, image, AS_STRIDED},
        {IM2COL, {23, 1, 1}, 3, 0, 2, signal, AS_F32},
        {IM2COL, {9, 7, 1}, 3, 0, 2, image, AS_F32},
        {IM2COL, {7, 5, 6}, 2, 0, 2, volume, AS_F16 | AS_STRIDED},
        {MAX_POOL, {9, 7, 1}, 3, 0, 2, image, AS_F32},
        {MEAN_POOL, {7, 5, 6}, 2, 0, 2, volume, AS_F32},
        {INSIDE_POOL, {23, 1, 1}, 3, 0, 2, signal, AS_F32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        run_window(s, cases[i]);
    s->binding_bytes = 20000;
    run_window(s, (window_case){IM2COL, {19, 17, 1}, 7, 0, 2, image, AS_F32});
    run_window(s, (window_case){CONV, {7, 5, 6}, 2, 200, 2, volume, AS_F32});
    run_window(s, (window_case){TRANSPOSED, {80, 50, 1}, 1, 1, 1, image, AS_F32});
    run_window(s, (window_case){DEPTHWISE, {50, 40, 1}, 3, 0, 2, image, AS_F32});
    run_window(s, (window_case){COLUMNS_PRODUCT, {19, 17, 1}, 7, 2, 2, image, AS_F32});
    s->binding_bytes = 0;
}

void op_cases_products_on_tensor_cores(op_suite *s, bool thorough) {
    const gnl_window image = {2, {3, 2, 1}, {1, 2, 1}, {1, 3, 1}, {1, 2, 0}, 0};
    run_product(s, (product_case){136, 131, 129, {2, 1}, {4, 1}, AS_F16, AS_F32 | AS_HUGE, false, 0});
    run_window(s, (window_case){CONV, {61, 67, 1}, 13, 29, 2, image, AS_F32 | AS_HUGE});
    if (!thorough)
        return;
    run_product(s,
                (product_case){77, 101, 370, {1, 2}, {3, 2}, AS_STRIDED | AS_TINY, AS_F16 | AS_STRIDED, false, 600000});
    run_window(s, (window_case){TRANSPOSED, {41, 30, 1}, 17, 19, 2, image, AS_F32});
}
