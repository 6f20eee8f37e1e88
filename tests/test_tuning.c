// Knobs: every candidate gives right results, and only a clear win is kept. tests/oracle/test_cli_tune.py has the
// store.
#include "base/numbers.h"
#include "gpu/tuning.h"
#include "support/testing.h"
#include "tune/search.h"

#include <stdlib.h>

static int open_device(void **state) {
    return (*state = gnl_device_open(NULL, NULL)) == NULL;
}

static int close_device(void **state) {
    gnl_device_close(*state);
    return 0;
}

static void assert_right(gnl_device *device, gpu_class kind, gpu_tuning tuning, knob_use use) {
    check_suite suite = {.device = device, .caps = *gpu_capabilities(device), .report = print_check_failure};
    suite.caps.kind = kind;
    suite.caps.tuning = tuning;
    check_tuned(&suite, use, quant_find("Q4_0"));
    assert_int_equal(suite.failures, 0);
}

// All knobs turn together, which meets each candidate in a few rounds.
static void every_candidate_gives_right_results(void **state) {
    for (uint32_t round = 1; round < KNOB_MAX_CANDIDATES; round++) {
        gpu_tuning tuning;
        for (gpu_knob knob = 0; knob < KNOB_COUNT; knob++)
            tuning.choices[knob] = (uint8_t)(round % knob_candidate_count(knob));
        for (knob_use use = FOR_ONE_TOKEN; use <= FOR_MANY_TOKENS; use++)
            assert_right(*state, GPU_DISCRETE, tuning, use);
        assert_right(*state, GPU_CPU, tuning, FOR_ONE_TOKEN);
    }
}

static void random_combinations_give_right_results(void **state) {
    if (!getenv("GUNNEL_FULL_TESTS"))
        skip();
    uint64_t seed = 1;
    for (int round = 0; round < 12; round++) {
        gpu_tuning tuning;
        for (gpu_knob knob = 0; knob < KNOB_COUNT; knob++)
            tuning.choices[knob] = (uint8_t)random_below(&seed, knob_candidate_count(knob));
        for (knob_use use = FOR_ONE_TOKEN; use <= FOR_MANY_TOKENS; use++)
            assert_right(*state, GPU_DISCRETE, tuning, use);
    }
}

static void only_a_gain_beyond_noise_wins(void **state) {
    (void)state;
    assert_true(search_is_clear_win((double[]){1.05, 1.04, 1.06, 1.05, 1.05, 1.04, 1.06}));
    assert_true(search_is_clear_win((double[]){1.05, 1.04, 0.50, 1.05, 1.05, 1.04, 2.00})); // two were disturbed
    assert_false(search_is_clear_win((double[]){1.01, 1.01, 1.01, 1.01, 1.01, 1.01, 1.01}));
    assert_false(search_is_clear_win((double[]){1.05, 1.01, 1.12, 1.02, 1.09, 1.01, 1.15}));
    assert_false(search_is_clear_win((double[]){1.30, 0.99, 1.30, 0.99, 1.30, 1.30, 1.30}));
}

static void a_trial_with_other_results_fails(void **state) {
    const gpu_caps *caps = gpu_capabilities(*state);
    random_layer layer = {.device = *state, .shape = {quant_find("Q4_0"), 64, 96, 2, 1, 32, 0, 0}};
    trial first, second;
    trial_begin(&first, &layer, caps, STAGE_DOWN, (layer_load){1, 1});
    trial_begin(&second, &layer, caps, STAGE_DOWN, (layer_load){1, 1});
    trial_compare(&second, &first);
    assert_true(trial_is_same(&first, &second) && check_is_fine(&second.run));
    assert_true(gpu_write(*state, (gpu_range){second.result->memory.buffer, 252, 4}, &(float){1e3F}, NULL));
    trial_compare(&second, &first);
    assert_false(check_is_fine(&second.run));
    trial_end(&first);
    trial_end(&second);
    random_layer_free(&layer);
}

static void settings_apply_whole_or_not_at_all(void **state) {
    gnl_error error;
    const gpu_caps *caps = gpu_capabilities(*state);
    assert_ok(gnl_device_set_tuning(*state, " Matvec-Threads = 64 ,, few-tokens=4", &error), error);
    static const char *const wrong[] = {"few-tokens=8,matvec-threads=65",
                                        "off,nothing=1",
                                        "few-tokens",
                                        "few-tokens=",
                                        "few-tokens=8x",
                                        "few-tokens=-8",
                                        "=8",
                                        "few-tokens=18446744073709551624"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(gnl_device_set_tuning(*state, wrong[i], &error));
    assert_int_equal(gpu_tuned(caps, KNOB_MATVEC_THREADS), 64);
    assert_int_equal(gpu_tuned(caps, KNOB_FEW_TOKENS), 4);
    assert_ok(gnl_device_set_tuning(*state, "off", &error), error);
    assert_memory_equal(&caps->tuning, &(gpu_tuning){0}, sizeof caps->tuning);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_candidate_gives_right_results), cmocka_unit_test(random_combinations_give_right_results),
        cmocka_unit_test(only_a_gain_beyond_noise_wins),       cmocka_unit_test(a_trial_with_other_results_fails),
        cmocka_unit_test(settings_apply_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
