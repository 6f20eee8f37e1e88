// One axis is resized, rounded to bytes, and then the other. Both blend whole lines of bytes, which vectorizes: for
// the width, a strip of rows is first turned on its side.
#include "pictures/resize.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FRACTION_BITS = 22, // leaves room for a byte, a sign and overshoot
    STRIP_ROWS = 32,
    LANES = STRIP_ROWS * 3,
};

// ---- Weights ----

static double sinc(double x) {
    static const double pi = 3.14159265358979323846;
    return x == 0 ? 1 : sin(x * pi) / (x * pi);
}

static double filter_reach(resize_filter filter) {
    static const double reaches[] = {[FILTER_LANCZOS] = 3, [FILTER_BILINEAR] = 1, [FILTER_BICUBIC] = 2};
    return reaches[filter];
}

static double filter_at(resize_filter filter, double distance) {
    double x = fabs(distance);
    if (x >= filter_reach(filter))
        return 0;
    if (filter == FILTER_LANCZOS)
        return sinc(x) * sinc(x / 3);
    if (filter == FILTER_BILINEAR)
        return 1 - x;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5; // Catmull-Rom
}

// The lines that make up one line of the result.
typedef struct window {
    uint32_t first, count;
    int32_t *weights;
} window;

// One block of memory, or NULL. When shrinking, the filter widens so that every line counts.
static window *windows_create(uint32_t from, uint32_t to, resize_filter filter) {
    double scale = (double)from / to, widening = MAX(scale, 1), reach = filter_reach(filter) * widening;
    size_t most = (size_t)ceil(reach) * 2 + 1;
    window *windows = calloc(to, sizeof *windows + most * sizeof *windows->weights);
    for (uint32_t i = 0; windows && i < to; i++) {
        window *w = &windows[i];
        double centre = (i + 0.5) * scale, sum = 0;
        w->first = (uint32_t)MAX(centre - reach + 0.5, 0);
        w->count = (uint32_t)MIN(centre + reach + 0.5, from) - w->first;
        w->weights = (int32_t *)(windows + to) + i * most;
        for (uint32_t k = 0; k < w->count; k++)
            sum += filter_at(filter, (w->first + k - centre + 0.5) * (1 / widening));
        for (uint32_t k = 0; k < w->count; k++) {
            double weight = filter_at(filter, (w->first + k - centre + 0.5) * (1 / widening)) / sum;
            w->weights[k] = (int32_t)lround(weight * (1 << FRACTION_BITS));
        }
    }
    return windows;
}

// ---- Blending ----

#if defined(__x86_64__) && defined(__GLIBC__)
#define WITH_WIDE_VECTORS __attribute__((target_clones("avx2", "default"))) // SSE2 cannot multiply 32-bit lanes
#else
#define WITH_WIDE_VECTORS
#endif

// Inlined, so that a constant count of lanes becomes vectors.
__attribute__((always_inline)) static inline void blend(uint8_t *restrict to, const uint8_t *restrict lines,
                                                        size_t stride, const window *w, size_t lanes) {
    int32_t sums[LANES];
    for (size_t lane = 0; lane < lanes; lane++)
        sums[lane] = 1 << (FRACTION_BITS - 1);
    const uint8_t *line = lines + w->first * stride;
    for (uint32_t k = 0; k < w->count; k++, line += stride)
        for (size_t lane = 0; lane < lanes; lane++)
            sums[lane] += line[lane] * w->weights[k];
    for (size_t lane = 0; lane < lanes; lane++)
        to[lane] = (uint8_t)MIN(MAX(sums[lane], 0) >> FRACTION_BITS, 255);
}

// `lines` lie end to end, and each has `length` bytes.
WITH_WIDE_VECTORS static void blend_lines(uint8_t *to, const uint8_t *lines, size_t length, const window *windows,
                                          uint32_t count) {
    for (const window *w = windows; w < windows + count; w++, to += length) {
        size_t at = 0;
        for (; at + LANES <= length; at += LANES)
            blend(to + at, lines + at, length, w, LANES);
        blend(to + at, lines + at, length, w, length - at);
    }
}

// `size` is that of `from`. The strides count pixels.
static void transpose(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride, extent size) {
    for (size_t y = 0; y < size.height; y++)
        for (size_t x = 0; x < size.width; x++)
            memcpy(to + (x * to_stride + y) * 3, from + (y * from_stride + x) * 3, 3);
}

static bool blend_columns(bitmap *to, const bitmap *from, const window *windows) {
    size_t before = from->size.width, after = to->size.width;
    uint8_t *strip = calloc(before + after, LANES);
    if (!strip)
        return false;
    uint8_t *blended = strip + before * LANES;
    for (size_t top = 0; top < to->size.height; top += STRIP_ROWS) {
        uint32_t rows = (uint32_t)MIN(to->size.height - top, STRIP_ROWS);
        transpose(strip, STRIP_ROWS, from->pixels + top * before * 3, before, (extent){from->size.width, rows});
        blend_lines(blended, strip, LANES, windows, to->size.width);
        transpose(to->pixels + top * after * 3, after, blended, STRIP_ROWS, (extent){rows, to->size.width});
    }
    free(strip);
    return true;
}

// The sizes differ in one direction at most.
static bool resize_axis(bitmap *to, const bitmap *from, extent size, resize_filter filter, gnl_error *error) {
    bool across = size.width != from->size.width;
    if (!across && size.height == from->size.height)
        return bitmap_crop(to, from, 0, 0, size, error);
    if (!bitmap_create(to, size, 3, error))
        return false;
    window *windows = across ? windows_create(from->size.width, size.width, filter)
                             : windows_create(from->size.height, size.height, filter);
    bool done = windows && (!across || blend_columns(to, from, windows));
    if (done && !across)
        blend_lines(to->pixels, from->pixels, (size_t)size.width * 3, windows, size.height);
    free(windows);
    if (done)
        return true;
    free(to->pixels);
    *to = (bitmap){0};
    return FAIL_MEMORY(error);
}

bool resize(bitmap *to, const bitmap *from, extent size, resize_filter filter, gnl_error *error) {
    const extent old = from->size;
    if (size.width == old.width || size.height == old.height)
        return resize_axis(to, from, size, filter, error);
    // The order shows in the rounding. This is Pillow 13's, which also keeps a tall picture from growing on the way.
    int64_t fewer_rows = (int64_t)old.height - size.height, fewer_columns = (int64_t)old.width - size.width;
    bool height_first = fewer_rows > MAX(2 * fewer_columns, 0);
    bitmap halfway = {0};
    *to = (bitmap){0};
    bool done =
        resize_axis(&halfway, from, height_first ? (extent){old.width, size.height} : (extent){size.width, old.height},
                    filter, error) &&
        resize_axis(to, &halfway, size, filter, error);
    free(halfway.pixels);
    return done;
}
