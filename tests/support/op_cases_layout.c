// Operations that move elements about.
#include "support/op_cases.h"

static void check_concat(op_suite *s, unsigned axis, unsigned layout) {
    check c = op_begin(s);
    tensor_shape shape = SHAPE(3, 5, 2, 3);
    sample a = sample_random(&c, shape, layout);
    shape.sizes[axis] = 4;
    sample b = sample_random(&c, shape, layout ^ AS_STRIDED);
    shape.sizes[axis] += a.size[axis];
    sample expected = sample_blank(&c, shape);
    FOR_PLACES (p, expected) {
        place from = p;
        bool second = p.at[axis] >= a.size[axis];
        from.at[axis] -= second ? a.size[axis] : 0;
        expected.values[p.index] = *sample_at(second ? b : a, from.at[0], from.at[1], from.at[2], from.at[3]);
    }
    sample_expect(&c, gnl_concat(a.tensor, b.tensor, axis), expected, 0);
    check_end(&s->suite, &c, "concat along %u", axis);
}

enum { ROLL = GNL_PAD_WRAP + 1 };

static void check_pad(op_suite *s, int kind) {
    static const uint32_t before[] = {4, 0, 1, 2}, after[] = {2, 3, 0, 1};
    static const int32_t shifts[] = {-7, 1, 0, 4};
    check c = op_begin(s);
    sample x = sample_random(&c, SHAPE(5, 4, 2, 3), AS_STRIDED);
    sample expected = sample_blank(&c, kind == ROLL ? SHAPE(5, 4, 2, 3) : SHAPE(11, 7, 3, 6));
    FOR_PLACES (p, expected) {
        size_t from[4];
        bool inside = true;
        for (int axis = 0; axis < 4; axis++) {
            int size = (int)x.size[axis], at = (int)p.at[axis] - (kind == ROLL ? shifts[axis] : (int)before[axis]);
            inside &= at >= 0 && at < size;
            if (kind == GNL_PAD_REFLECT && (at < 0 || at >= size))
                at = at < 0 ? -at : 2 * (size - 1) - at;
            from[axis] = (size_t)at + 8 * (size_t)size;
        }
        if (inside || kind != GNL_PAD_ZEROS)
            expected.values[p.index] = *sample_at(x, from[0], from[1], from[2], from[3]);
    }
    sample_expect(&c, kind == ROLL ? gnl_roll(x.tensor, shifts) : gnl_pad(x.tensor, (gnl_pad_kind)kind, before, after),
                  expected, 0);
    check_end(&s->suite, &c, "pad %d", kind);
}

// The share that each pixel of a line has in pixel `to` of the scaled line.
static void weigh_pixels(gnl_filter filter, bool corners, int from, int size, uint32_t to, double weights[16]) {
    double step = corners ? (from - 1.0) / (size - 1) : (double)from / size, sum = 0;
    double centre = corners ? to * step : (to + 0.5) * step - 0.5;
    memset(weights, 0, 16 * sizeof *weights);
    for (int pixel = -8; pixel < 24; pixel++) {
        double d = fabs(pixel - centre), weight = fmax(1 - d, 0), a = -0.75;
        if (filter == GNL_FILTER_NEAREST)
            weight = pixel == (int)to * from / size;
        else if (filter == GNL_FILTER_ANTIALIASED)
            weight = pixel >= 0 && pixel < from ? fmax(1 - d / fmax(step, 1), 0) : 0;
        else if (filter == GNL_FILTER_BICUBIC && d < 2)
            weight = d <= 1 ? (a + 2) * d * d * d - (a + 3) * d * d + 1 : a * (d * d * d - 5 * d * d + 8 * d - 4);
        weights[MIN(MAX(pixel, 0), from - 1)] += weight;
        sum += weight;
    }
    for (int pixel = 0; pixel < from; pixel++)
        weights[pixel] /= sum;
}

static void check_resize(op_suite *s, gnl_filter filter, bool corners) {
    check c = op_begin(s);
    tensor_shape shape = SHAPE(13, 4, 3, 1);
    sample x = sample_random(&c, SHAPE(5, 11, 2, 2), AS_STRIDED), expected = sample_blank(&c, shape);
    FOR_PLACES (p, expected) {
        double across[16], down[16];
        weigh_pixels(filter, corners, 5, 13, p.at[0], across);
        weigh_pixels(filter, corners, 11, 4, p.at[1], down);
        FOR_PLACES (from, x)
            if (from.at[2] == p.at[2] * 2 / 3 && from.at[3] == 0)
                expected.values[p.index] += (float)(x.values[from.index] * across[from.at[0]] * down[from.at[1]]);
    }
    sample_expect(&c, gnl_resize(x.tensor, shape, filter, corners), expected, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "resize with filter %d", filter);
}

static void check_overlap_add(op_suite *s) {
    enum { SIZE = 7, CHANNELS = 2, FRAMES = 5, STRIDE = 3, PADDING = 2 };
    check c = op_begin(s);
    sample x = sample_random(&c, SHAPE(SIZE * CHANNELS, FRAMES, 2), AS_STRIDED);
    sample expected = sample_blank(&c, SHAPE((FRAMES - 1) * STRIDE + SIZE - 2 * PADDING, CHANNELS, 2));
    FOR_PLACES (p, x) {
        uint32_t at = p.at[1] * STRIDE + p.at[0] % SIZE - PADDING;
        if (at < expected.size[0])
            *sample_at(expected, at, p.at[0] / SIZE, p.at[2], 0) += x.values[p.index];
    }
    sample_expect(&c, gnl_overlap_add(x.tensor, CHANNELS, STRIDE, PADDING), expected, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "overlap add");
}

typedef enum triangle_op { LOWER, UPPER, DIAGONAL } triangle_op;

static void check_triangle(op_suite *s, triangle_op kind) {
    check c = op_begin(s);
    sample x = sample_random(&c, SHAPE(7, kind == DIAGONAL ? 1 : 5, 2, 3), AS_STRIDED);
    sample expected = sample_blank(&c, SHAPE(7, kind == DIAGONAL ? 7 : 5, 2, 3));
    float fill = kind == DIAGONAL ? 0 : 3;
    FOR_PLACES (p, expected) {
        int diagonal = (int)p.at[0] - (int)p.at[1];
        bool kept[] = {[LOWER] = diagonal <= -1, [UPPER] = diagonal >= 2, [DIAGONAL] = diagonal == 0};
        expected.values[p.index] = kept[kind] ? *sample_at(x, p.at[0], p.at[1], p.at[2], p.at[3]) : fill;
    }
    if (kind == DIAGONAL)
        sample_expect(&c, gnl_diagonal(x.tensor), expected, 0);
    else
        sample_expect(&c, kind == LOWER ? gnl_lower_triangle(x.tensor, -1, 3) : gnl_upper_triangle(x.tensor, 2, 3),
                      expected, 0);
    check_end(&s->suite, &c, "triangle %d", kind);
}

void op_cases_layout(op_suite *s) {
    check_overlap_add(s);
    check_concat(s, 0, AS_F16);
    check_concat(s, 2, AS_STRIDED);
    for (int kind = 0; kind <= ROLL; kind++)
        check_pad(s, kind);
    for (int filter = 0; filter <= GNL_FILTER_BICUBIC; filter++)
        check_resize(s, (gnl_filter)filter, false);
    check_resize(s, GNL_FILTER_BILINEAR, true);
    for (int kind = 0; kind <= DIAGONAL; kind++)
        check_triangle(s, (triangle_op)kind);
}
