// The operations of picture encoders.
#include "ops/patches.h"

#include "base/half.h"
#include "base/numbers.h"
#include "base/plural.h"
#include "check/check.h"

enum { ROWS = 5 };

static void patches(check_suite *suite, uint32_t pixels, uint32_t frames, bool interleaved) {
    const patch_layout layout = {pixels, frames, interleaved, {0.5F, 0.25F, 0.125F}, {-1, -2, -3}};
    uint32_t words = CEIL_DIV(3 * pixels, 4), columns = ROUND_UP(patch_values(&layout), 8);
    check c = check_begin(suite);
    uint8_t *bytes = check_array(&c, (size_t)ROWS * words, 4);
    float *expected = check_array(&c, (size_t)ROWS * columns, sizeof *expected);
    for (size_t row = 0; bytes && expected && row < ROWS; row++) {
        for (size_t i = 0; i < 3 * (size_t)pixels; i++) {
            size_t channel = i % 3;
            uint8_t level = bytes[row * words * 4 + i] = (uint8_t)check_random_bits(&c);
            for (size_t frame = 0; frame < frames; frame++)
                expected[row * columns + (interleaved ? i : (channel * frames + frame) * pixels + i / 3)] =
                    (float)level * layout.scale[channel] + layout.offset[channel];
        }
    }
    gpu_range memory = check_memory(&c, bytes, (uint64_t)ROWS * words * 4);
    check_result(&c, op_patches(graph_external(&c.graph, TENSOR_U32, SHAPE(words, ROWS), memory), layout), expected,
                 CHECK_FLOAT_TOLERANCE);
    check_end(suite, &c, "patches of %u pixels, %u frame%s%s", pixels, frames, plural(frames),
              interleaved ? ", interleaved" : "");
}

static void clamp_and_copy_heads(check_suite *suite, uint32_t from, uint32_t to) {
    enum { HEADS = 3 };
    static const float bounds[4] = {-0.25F, 0.5F};
    check c = check_begin(suite);
    float *x = check_random(&c, (size_t)HEADS * ROWS * from, 1);
    float *expected = check_random(&c, (size_t)HEADS * ROWS * to, 1);
    gnl_tensor *target = check_floats(&c, expected, SHAPE(HEADS * to, ROWS));
    for (size_t head = 0; x && expected && head < (size_t)HEADS * ROWS; head++)
        for (size_t i = 0; i < MIN(from, to); i++)
            expected[head * to + i] = fminf(fmaxf(x[head * from + i], bounds[0]), bounds[1]);
    gnl_tensor *clamped =
        op_clamp_between(check_floats(&c, x, SHAPE(HEADS * from, ROWS)), check_floats(&c, bounds, SHAPE(4)));
    check_result(&c, op_copy_heads(target, clamped, HEADS), expected, 0);
    check_end(suite, &c, "clamp, and copy heads of %u to heads of %u", from, to);
}

void check_patches(check_suite *suite) {
    patches(suite, 49, 2, false);
    patches(suite, 16, 1, true);
    clamp_and_copy_heads(suite, 24, 32);
    clamp_and_copy_heads(suite, 32, 24);
}
