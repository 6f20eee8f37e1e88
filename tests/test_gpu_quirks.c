// What gunnel makes of GPUs that differ from this machine's: their reports, lanes, memory and hidden failures.
#include "base/numbers.h"
#include "check/check.h"
#include "gpu/limits.h"
#include "gpu/native/survey.h"
#include "gpu/report.h"
#include "gpu/tuning.h"
#include "gpu/tuning_store.h"
#include "gunnel_tensor.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"

// ---- Reports ----

static driver_report report_of(gnl_device_type type, gnl_backend backend) {
    return (driver_report){.type = type,
                           .backend = backend,
                           .fewest_lanes = 4,
                           .most_lanes = 64,
                           .hardware_dot = true,
                           .features = {.f16 = true, .subgroups = true, .matrices = true}};
}

static void the_largest_square_matrices_that_sum_in_f32_are_chosen(void **state) {
    (void)state;
    static const struct {
        driver_matrix offered[3];
        uint32_t size;
        bool half_sums;
    } cases[] = {{{{16, 8, 16, false}, {16, 16, 16, true}, {16, 16, 16, false}}, 16, true},
                 {{{8, 8, 8, false}, {8, 8, 8, true}, {16, 16, 16, false}}, 16, false},
                 {{{16, 16, 16, true}, {8, 8, 8, false}, {8, 8, 8, true}}, 8, true},
                 {{{8, 8, 16, false}, {8, 16, 16, false}, {16, 16, 16, true}}, 0, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        driver_report report = report_of(GNL_DEVICE_DISCRETE, GNL_BACKEND_VULKAN);
        report.matrix_count = 3;
        memcpy(report.matrices, cases[i].offered, sizeof cases[i].offered);
        gpu_matrices chosen = report_matrices(&report);
        assert_true(chosen.m == cases[i].size && chosen.n == chosen.m && chosen.k == chosen.m);
        assert_int_equal(chosen.half_sums, cases[i].half_sums);
        assert_int_equal(report_to_adapter(&report).features.subgroup_matrices, cases[i].size > 0);
    }
}

static bool packs_inputs(driver_report report, const char *limits, const char *tuning) {
    gnl_adapter adapter = report_to_adapter(&report);
    assert_true(limits_lower(&adapter.features, limits, NULL));
    gpu_caps caps = limits_to_caps(report.type, &adapter.features);
    assert_true(tuning_apply(&caps, "input-bits=32", NULL) && tuning_apply(&caps, tuning, NULL));
    return caps.packed_dot;
}

static void floats_are_the_default_where_packed_dots_are_emulated(void **state) {
    (void)state;
    driver_report mac = report_of(GNL_DEVICE_INTEGRATED, GNL_BACKEND_METAL);
    driver_report card = report_of(GNL_DEVICE_DISCRETE, GNL_BACKEND_VULKAN), old_card = card;
    old_card.hardware_dot = false;
    assert_true(packs_inputs(card, NULL, "off"));
    assert_false(packs_inputs(card, NULL, ""));
    assert_false(packs_inputs(old_card, NULL, "off"));
    assert_false(packs_inputs(mac, NULL, "off"));
    assert_true(packs_inputs(mac, NULL, "input-bits=8"));
    assert_false(packs_inputs(mac, "packed_4x8_integer_dot_product=0", "input-bits=8"));
    // It is part of the name of a stored tuning.
    assert_true(report_to_adapter(&mac).features.packed_dot);
}

static void only_an_integrated_gpu_counts_system_memory(void **state) {
    (void)state;
    const driver_budget budget = {.local_bytes = 512 * MIB, .total_bytes = 8192 * MIB};
    assert_int_equal(report_memory(GNL_DEVICE_DISCRETE, budget), 480 * MIB);
    assert_int_equal(report_memory(GNL_DEVICE_INTEGRATED, budget), 7936 * MIB);
    gnl_features unknown = {0};
    assert_true(limits_lower(&unknown, "memory=2GiB,memory=3GiB", NULL));
    assert_int_equal(unknown.memory_bytes, 2048 * MIB);
}

// A tuning is found by the adapter's name and ids, and applies only if the driver's description is the same.
static void both_drivers_name_an_adapter_alike(void **state) {
    rig_need(*state);
    const driver *own = driver_for_own_devices;
    gnl_adapter first, second;
    assert_true(gnl_device_choose(&(gnl_device_desc){.spec = *state}, &first, NULL));
    driver_for_own_devices = &webgpu_driver;
    bool found = gnl_device_choose(&(gnl_device_desc){.spec = *state}, &second, NULL);
    driver_for_own_devices = own;
    assert_true(found);
    assert_string_equal(first.driver, second.driver);
    text paths[] = {tuning_store_path(&first), tuning_store_path(&second)};
    assert_string_equal(text_string(&paths[0]), text_string(&paths[1]));
    text_free(&paths[0]);
    text_free(&paths[1]);
}

// ---- A driver with quirks ----

static const driver *usual;
static struct quirks {
    bool metal, scrambles_lanes, drops_work;
    bool last_checked;
} quirks;

static void describe(driver_adapter *adapter, driver_report *report) {
    usual->describe(adapter, report);
    if (quirks.metal && report->backend == GNL_BACKEND_VULKAN)
        report->backend = GNL_BACKEND_METAL;
}

static void replace_first(text *source, const char *old, const char *replacement) {
    const char *found = strstr(source->data, old);
    if (!found)
        return;
    text changed = {0};
    text_printf(&changed, "%.*s%s%s", (int)(found - source->data), source->data, replacement, found + strlen(old));
    text_free(source);
    *source = changed;
}

static driver_pipeline *compile(driver_device *device, driver_layout *layout, const char *wgsl, bool checked,
                                driver_failure *failure) {
    text source = {0};
    text_add(&source, wgsl);
    // Lanes get other partners, as if threads were dealt to lanes in another order.
    while (quirks.scrambles_lanes && strstr(source.data, "subgroupShuffleXor("))
        replace_first(&source, "subgroupShuffleXor(", "subgroupShuffleDown(");
    quirks.last_checked = checked;
    driver_pipeline *pipeline = usual->compile(device, layout, source.data, checked, failure);
    text_free(&source);
    return pipeline;
}

static bool submit(driver_device *device, const driver_work *work, driver_failure *failure) {
    driver_work done = *work;
    done.dispatch_count = quirks.drops_work ? 1 : done.dispatch_count;
    return usual->submit(device, &done, failure);
}

static int forget_quirks(void **state) {
    (void)state;
    quirks = (struct quirks){0};
    return 0;
}

static void lanes_that_are_not_as_assumed_are_not_used(void **state) {
    (void)state;
    rig_need("llvmpipe@vulkan");
    for (int scrambled = 0; scrambled < 2; scrambled++) {
        quirks.scrambles_lanes = scrambled;
        gpu_rig rig;
        rig_open(&rig, (gnl_device_desc){.spec = "llvmpipe@vulkan", .limits = "kernels=gpu"});
        check_suite suite = {
            .device = rig.device, .caps = *gpu_capabilities(rig.device), .report = print_check_failure};
        assert_int_equal(suite.caps.subgroups, !scrambled);
        assert_int_equal(strstr(text_string(&rig.log), "does not arrange subgroups") != NULL, scrambled);
        if (scrambled) {
            assert_int_equal(suite.caps.matrices.m, 0);
            check_tuned_products(&suite, FOR_ONE_TOKEN, quant_find("Q4_0"));
            assert_int_equal(suite.failures, 0);
        }
        rig_close(&rig);
    }
}

static void work_that_metal_gives_up_is_an_error(void **state) {
    (void)state;
    rig_need("llvmpipe@vulkan");
    quirks.metal = true;
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){.spec = "llvmpipe@metal"});
    gnl_error error;
    gpu_work work = rig_work(&rig);
    for (int i = 0; i < 5; i++)
        assert_ok(gpu_submit(rig.device, &(gpu_work){.dispatches = rig.steps, .dispatch_count = 2}, &error), error);
    rig_assert_computes(&rig);
    work.timed = true;
    assert_ok(gpu_submit(rig.device, &work, &error) && rig_wait(&rig, &error), error);
    rig_assert_computes(&rig);
    quirks.drops_work = true;
    work.timed = false;
    assert_ok(gpu_submit(rig.device, &work, &error), error);
    assert_refused(rig_wait(&rig, &error), error, GNL_ERROR_DEVICE, "gave up work");
    rig_close(&rig);
}

// Gives the number of rounds that a custom op made, in all of its loops.
static bool count_rounds(gnl_device *device, const char *loops, float each, float *rounds, gnl_error *error) {
    text wgsl = {0};
    text_printf(&wgsl,
                "fn element(place: vec4u) -> f32 { let n = x_at(place); var rounds = 0.0; %s { rounds += 1; } %s\n"
                "return rounds; }",
                loops, strchr(loops, '{') ? "}" : "");
    gnl_graph *graph = gnl_graph_create(device, NULL, error);
    gnl_tensor *x = gnl_input(graph, GNL_F32, GNL_SHAPE(1));
    gnl_tensor *y = gnl_output(gnl_custom(graph, &(gnl_custom_desc){.wgsl = wgsl.data, .inputs = {{"x", x}}}));
    bool ran = gnl_graph_write(graph, x, &each, sizeof each, error) && gnl_graph_run(graph, error) &&
               gnl_graph_read(graph, y, rounds, sizeof *rounds, error);
    gnl_graph_free(graph);
    text_free(&wgsl);
    return ran;
}

static void long_loops_are_whole_or_refused(void **state) {
    const char *one = "for (var i = 0.0; i < n; i += 1)";
    const char *nested = "for (var i = 0.0; i < n; i += 1) { for (var j = 0.0; j < n; j += 1)";
    const struct {
        const char *loops;
        float each, rounds;
    } cases[] = {{one, 70000, 70000}, {nested, 300, 90000}};
    rig_need(*state);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gnl_error error;
        gnl_device *device = gnl_device_open(&(gnl_device_desc){.spec = *state}, &error);
        assert_ok(device, error);
        float rounds = 0;
        assert_ok(count_rounds(device, one, 60000, &rounds, &error), error);
        assert_true(rounds == 60000);
        if (count_rounds(device, cases[i].loops, cases[i].each, &rounds, &error)) {
            assert_true(rounds == cases[i].rounds);
        } else {
            assert_refused(false, error, GNL_ERROR_LIMIT, "65,535 rounds");
        }
        gnl_device_close(device);
    }
}

static void only_gunnels_own_kernels_run_unchecked(void **state) {
    (void)state;
    rig_need("vulkan");
    for (int lowered = 0; lowered < 2; lowered++) {
        gnl_error error;
        gnl_device *device = gnl_device_open(
            &(gnl_device_desc){.spec = "vulkan", .limits = lowered ? "unchecked-kernels=0" : ""}, &error);
        assert_ok(device, error);
        gnl_graph *graph = gnl_graph_create(device, NULL, &error);
        gnl_output(gnl_affine(gnl_input(graph, GNL_F32, GNL_SHAPE(4)), 2, 1));
        assert_ok(gnl_graph_run(graph, &error) && gnl_graph_wait(graph, &error), error);
        assert_int_equal(quirks.last_checked, lowered);
        gnl_graph_free(graph);
        quirks.last_checked = false;
        float rounds = 0;
        assert_ok(count_rounds(device, "if (n > 0)", 1, &rounds, &error), error);
        assert_true(quirks.last_checked);
        gnl_device_close(device);
    }
}

// ---- Memory ----

static void a_model_or_context_past_the_budget_is_refused_or_shrunk(void **state) {
    (void)state;
    // 17 MiB of weights, and 8 KiB of cache for each token.
    model_rig rig = model_rig_create((llama_desc){512, 8, 8, 64, 512, .vocabulary = 2048, .layers = 4, .context = 8192,
                                                  .format = "F16", .hollow = true});
    gnl_error error;
    gnl_device *small = gnl_device_open(&(gnl_device_desc){.limits = "memory=8MiB"}, &error);
    assert_ok(small, error);
    assert_refused(gnl_model_load(small, &(gnl_model_desc){.path = rig.path, .no_tokenizer = true}, &error), error,
                   GNL_ERROR_MEMORY, "the model's weights need");
    gnl_device_close(small);

    model_rig_open(&rig, (gnl_device_desc){.limits = "memory=64MiB"}, OWN_KERNELS);
    assert_refused(gnl_session_create(rig.model, &(gnl_session_desc){.context = 8192}, &error), error, GNL_ERROR_MEMORY,
                   "does not fit");
    gnl_session *session = gnl_session_create(rig.model, NULL, &error);
    assert_ok(session, error);
    assert_int_equal(gnl_session_describe(session).context, 4096);
    gnl_session_free(session);
    model_rig_close(&rig);
    model_rig_free(&rig);
}

int main(void) {
    usual = driver_for_own_devices;
    static driver quirky;
    quirky = *usual;
    quirky.describe = describe;
    quirky.compile = compile;
    quirky.submit = submit;
    driver_for_own_devices = &quirky;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_largest_square_matrices_that_sum_in_f32_are_chosen),
        cmocka_unit_test(floats_are_the_default_where_packed_dots_are_emulated),
        cmocka_unit_test(only_an_integrated_gpu_counts_system_memory),
        cmocka_unit_test_prestate(both_drivers_name_an_adapter_alike, "cpu@gl"),
        cmocka_unit_test_prestate(both_drivers_name_an_adapter_alike, "cpu@vulkan"),
        cmocka_unit_test_teardown(lanes_that_are_not_as_assumed_are_not_used, forget_quirks),
        cmocka_unit_test_teardown(work_that_metal_gives_up_is_an_error, forget_quirks),
        cmocka_unit_test_prestate(long_loops_are_whole_or_refused, "cpu@gl"),
        cmocka_unit_test_prestate(long_loops_are_whole_or_refused, "cpu@vulkan"),
        cmocka_unit_test(only_gunnels_own_kernels_run_unchecked),
        cmocka_unit_test(a_model_or_context_past_the_budget_is_refused_or_shrunk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
