// What every weight format must hold to: its sizes, its repacking into planes, and its encoder.
#include "base/numbers.h"
#include "formats/ggml_types.h"
#include "quant/quant.h"
#include "support/testing.h"

#include <math.h>
#include <stdlib.h>

enum { VALUES = 3 * QUANT_MAX_BLOCK_VALUES, MOST_BYTES = 4 * VALUES + 64 };

static void sizes_are_ggmls(void **state) {
    (void)state;
    for (const quant_format *const *format = quant_formats; *format; format++) {
        uint32_t id = 0;
        while (id < GGML_TYPE_ID_COUNT && strcmp(ggml_layout_of(id)->name, (*format)->name) != 0)
            id++;
        assert_true(id < GGML_TYPE_ID_COUNT);
        assert_int_equal((*format)->block_values, ggml_layout_of(id)->block_elements);
        assert_int_equal((*format)->block_bytes, ggml_layout_of(id)->block_bytes);
        assert_ptr_equal(quant_find((*format)->name), *format);
    }
    assert_ptr_equal(quant_find("q4_k"), quant_find("Q4_K"));
    assert_null(quant_find("Q4"));
    assert_null(quant_find("Q4_00"));
}

// Loading repacks a matrix a few rows at a time. Each plane's allocation fits exactly, for ASan.
static void repacking_in_pieces_gives_the_same_planes(void **state) {
    (void)state;
    uint64_t random = 1;
    uint8_t blocks[MOST_BYTES];
    for (size_t i = 0; i < sizeof blocks; i++)
        blocks[i] = (uint8_t)random_next(&random);
    for (const quant_format *const *each = quant_formats; *each; each++) {
        const quant_format *format = *each;
        size_t count = VALUES / format->block_values;
        uint8_t *whole[QUANT_MAX_PLANES], *pieces[QUANT_MAX_PLANES], *at[QUANT_MAX_PLANES];
        for (unsigned p = 0; p < QUANT_MAX_PLANES; p++) {
            whole[p] = calloc(MAX(count * format->plane_bytes[p], 1), 1);
            pieces[p] = malloc(MAX(count * format->plane_bytes[p], 1));
            memset(pieces[p], 0xFF, count * format->plane_bytes[p]);
            assert_int_equal(quant_plane_offset(format, VALUES, p) % 16, 0);
        }
        quant_repack(format, blocks, VALUES, whole);
        for (size_t block = count; block-- > 0;) {
            for (unsigned p = 0; p < QUANT_MAX_PLANES; p++)
                at[p] = pieces[p] + block * format->plane_bytes[p];
            quant_repack(format, blocks + block * format->block_bytes, format->block_values, at);
        }
        for (unsigned p = 0; p < QUANT_MAX_PLANES; p++) {
            assert_memory_equal(whole[p], pieces[p], count * format->plane_bytes[p]);
            free(whole[p]);
            free(pieces[p]);
        }
    }
}

static void round_trip(const char *name, const float *values, float *decoded) {
    uint8_t blocks[MOST_BYTES];
    quant_convert(&quant_f32, (const uint8_t *)values, VALUES, quant_find(name), blocks);
    quant_decode(quant_find(name), blocks, VALUES, decoded);
}

static void encoding_stays_within_a_step(void **state) {
    (void)state;
    // As shares of a block's largest value. Q4_0 has no +8, so it may be a whole step off.
    static const struct {
        const char *name;
        float error;
    } formats[] = {{"Q8_0", 0.5F / 127}, {"Q4_0", 1.0F / 8}};
    uint64_t random = 2;
    for (int round = 0; round < 200; round++) {
        float values[VALUES], decoded[VALUES], largest[VALUES / 32] = {0};
        for (size_t i = 0; i < VALUES; i++) {
            values[i] = i < 32 ? 0 : ldexpf(random_signed(&random), (int)(i / 32) % 16 - 5);
            largest[i / 32] = fmaxf(largest[i / 32], fabsf(values[i]));
        }
        round_trip(formats[round % 2].name, values, decoded);
        for (size_t i = 0; i < VALUES; i++) {
            float share = (fabsf(values[i]) == largest[i / 32] ? 0 : formats[round % 2].error) + 0x1p-10F;
            assert_true(fabsf(decoded[i] - values[i]) <= share * largest[i / 32]);
        }
    }
}

// Otherwise a corrupt model would run once quantized, and give wrong answers.
static void encoding_keeps_a_nan_visible(void **state) {
    (void)state;
    static const char *const names[] = {"Q8_0", "Q4_0"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        float values[VALUES] = {1, NAN, 2, [40] = INFINITY}, decoded[VALUES];
        round_trip(names[i], values, decoded);
        assert_false(isfinite(decoded[1]));
        assert_false(isfinite(decoded[40]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_ggmls),
        cmocka_unit_test(repacking_in_pieces_gives_the_same_planes),
        cmocka_unit_test(encoding_stays_within_a_step),
        cmocka_unit_test(encoding_keeps_a_nan_visible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
