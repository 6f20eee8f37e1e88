#include "check/check.h"
#include "quant/quant.h"
#include "support/testing.h"

static void formats_take_at_most_a_tenth_more_on_the_gpu(void **state) {
    (void)state;
    enum { VALUES = 1024 * 2048 };
    for (const quant_format *const *format = quant_formats; *format; format++)
        if (quant_gpu_bytes(*format, VALUES) * 10 > quant_file_bytes(*format, VALUES) * 11)
            fail_msg("%s grows too much", (*format)->name);
}

static uint8_t *repacked(const quant_format *format, const uint8_t *blocks, size_t values, size_t step, int filler) {
    size_t bytes = (size_t)quant_gpu_bytes(format, values);
    uint8_t *out = memset(test_malloc(bytes), filler, bytes), *planes[QUANT_MAX_PLANES];
    for (size_t at = 0; at < values; at += step) {
        for (unsigned p = 0; p < QUANT_MAX_PLANES; p++)
            planes[p] =
                out + quant_plane_offset(format, values, p) + at / format->block_values * format->plane_bytes[p];
        quant_repack(format, blocks + quant_file_bytes(format, at), step, planes);
    }
    return out;
}

// Uploads repack a few rows at a time, into memory that was used before.
static void repacking_block_by_block_fills_the_same_planes(void **state) {
    (void)state;
    enum { VALUES = 16 * QUANT_MAX_BLOCK_VALUES };
    uint8_t blocks[4 * VALUES];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof blocks; i++)
        blocks[i] = (uint8_t)random_next(&seed);
    for (const quant_format *const *format = quant_formats; *format; format++) {
        uint8_t *whole = repacked(*format, blocks, VALUES, VALUES, 0);
        uint8_t *stepped = repacked(*format, blocks, VALUES, (*format)->block_values, 255);
        size_t start = (size_t)quant_plane_offset(*format, VALUES, 0);
        if (memcmp(whole + start, stepped + start, (size_t)quant_gpu_bytes(*format, VALUES) - start) != 0)
            fail_msg("%s repacks differently", (*format)->name);
        test_free(whole);
        test_free(stepped);
    }
}

// With a GPU's kernels, which a CPU adapter would not choose.
static void shaders_decode_as_c_does(void **state) {
    (void)state;
    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){0}, &error);
    assert_ok(device, error);
    check_suite suite = {.device = device, .caps = *gpu_capabilities(device), .report = print_check_failure};
    suite.caps.kind = GPU_DISCRETE;
    check_formats(&suite);
    gnl_device_close(device);
    assert_int_equal(suite.failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_take_at_most_a_tenth_more_on_the_gpu),
        cmocka_unit_test(repacking_block_by_block_fills_the_same_planes),
        cmocka_unit_test(shaders_decode_as_c_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
