// Every kernel, and a small quantized model, under the limits of real GPUs and on each software adapter.
// An argument picks tests by a pattern. Compiling is slow, so most settings run a sample of the kernel checks, each
// another one. GUNNEL_FULL_TESTS runs them all, and adds the slow combinations.
#include "base/numbers.h"
#include "check/check.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"
#include "support/profiles.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_PACKED_DOT "packed_4x8_integer_dot_product=0"

// Which of the kernel checks to run: all, or one of these samples.
enum { SAMPLES = 12, ALL = SAMPLES };

typedef struct fixture {
    model_rig rig;
    test_tokens tokens;
    const float *logits;
} fixture;

static int set_up(void **state) {
    static fixture f;
    f.rig = model_rig_create(tiny_llama_desc);
    f.tokens = random_tokens(&f.rig, 1, PLAN_TEST_TOKENS);
    f.logits = tiny_llama_logits(&f.rig.weights, f.tokens.ids, f.tokens.count);
    *state = &f;
    return 0;
}

static int tear_down(void **state) {
    model_rig_free(&((fixture *)*state)->rig);
    return 0;
}

static check_suite suite_for(gnl_device *device, kernel_choice kernels, unsigned sample) {
    check_suite suite = {.device = device, .caps = caps_for_kernels(device, kernels), .report = print_check_failure};
    suite.cases = sample;
    suite.stride = sample == ALL || getenv("GUNNEL_FULL_TESTS") ? 0 : SAMPLES;
    return suite;
}

static void run(fixture *f, const char *spec, const char *limits, kernel_choice kernels, unsigned sample) {
    model_rig_open(&f->rig, (gnl_device_desc){.spec = spec, .limits = limits}, kernels);
    check_suite suite = suite_for(f->rig.device, kernels, sample);
    check_all(&suite);
    if (getenv("GUNNEL_FULL_TESTS"))
        check_formats(&suite);
    assert_int_equal(suite.failures, 0);
    assert_plans_right(&f->rig, &f->tokens, f->logits);
    model_rig_close(&f->rig);
}

static void run_profile(fixture *f, const profile *p, unsigned sample) {
    run(f, NULL, p->limits, GPU_KERNELS, sample);
    if (!getenv("GUNNEL_FULL_TESTS"))
        return;
    char unpacked[sizeof p->limits + sizeof NO_PACKED_DOT];
    snprintf(unpacked, sizeof unpacked, "%s," NO_PACKED_DOT, p->limits);
    run(f, NULL, unpacked, GPU_KERNELS, ALL);
    run(f, NULL, p->limits, CPU_KERNELS, ALL);
}

// ---- Profiles ----

static gpu_caps caps_under(const profile *p) {
    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.limits = p->limits}, &error);
    assert_ok(device, error);
    gpu_caps caps = *gpu_capabilities(device);
    gnl_device_close(device);
    return caps;
}

static bool same_caps(gpu_caps a, gpu_caps b) {
    return a.f16 == b.f16 && a.subgroups == b.subgroups && a.max_buffer_bytes == b.max_buffer_bytes &&
           a.max_binding_bytes == b.max_binding_bytes && a.max_bindings == b.max_bindings &&
           a.max_workgroup_bytes == b.max_workgroup_bytes && a.max_threads == b.max_threads;
}

static void profiles_default(void **state) {
    run_profile(*state, &default_profile, 4);
}

static void profiles_compatibility(void **state) {
    run_profile(*state, &compatibility_profile, 0);
}

static void profiles_of_adapters(void **state) {
    enum { BUILT_IN = 2 };
    profile profiles[BUILT_IN + MAX_PROFILES] = {default_profile, compatibility_profile};
    gpu_caps caps[COUNT_OF(profiles)];
    for (size_t i = 0, count = BUILT_IN + read_profiles(profiles + BUILT_IN); i < count; i++) {
        caps[i] = caps_under(&profiles[i]);
        size_t first = 0;
        while (!same_caps(caps[first], caps[i]))
            first++;
        if (first < i) {
            print_message("%s: on this adapter, the same run as %s\n", profiles[i].name, profiles[first].name);
        } else if (i >= BUILT_IN) {
            print_message("%s\n", profiles[i].name);
            run_profile(*state, &profiles[i], i % SAMPLES);
        }
    }
}

// ---- Kernel sets ----

static void kernels_for_gpus(void **state) {
    run(*state, NULL, NULL, GPU_KERNELS, ALL);
}

static void kernels_without_packed_dot(void **state) {
    run(*state, NULL, NO_PACKED_DOT, GPU_KERNELS, ALL);
}

static void kernels_with_run_time_checks(void **state) {
    run(*state, NULL, "unchecked-kernels=0", GPU_KERNELS, 4);
}

static void run_on_tensor_cores(const char *limits, unsigned sample) {
    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.limits = limits}, &error);
    assert_ok(device, error);
    check_suite suite = suite_for(device, TENSOR_CORE_KERNELS, sample);
    bool offered = gpu_uses_tensor_cores(&suite.caps);
    if (offered)
        check_tensor_cores(&suite, getenv("GUNNEL_FULL_TESTS"));
    gnl_device_close(device);
    if (!offered)
        skip();
    assert_int_equal(suite.failures, 0);
}

static void kernels_for_tensor_cores(void **state) {
    (void)state;
    run_on_tensor_cores(NULL, ALL);
    run_on_tensor_cores("unchecked-kernels=0", 1);
}

static void kernels_for_cpus(void **state) {
    run(*state, NULL, NULL, CPU_KERNELS, ALL);
}

typedef struct tally {
    unsigned too_large, wrong;
} tally;

static void count_failure(void *user, const char *name, bool passed, double error, const char *detail) {
    tally *counts = user;
    if (strstr(detail, "too many workgroups")) {
        counts->too_large++;
    } else if (!passed) {
        counts->wrong++;
        print_check_failure(NULL, name, passed, error, detail);
    }
}

// Each limit is the square of the last, so a grid that was too large for the last one has to fold under this one.
static void kernels_on_folded_grids(void **state) {
    fixture *f = *state;
    for (kernel_choice kernels = GPU_KERNELS; kernels <= CPU_KERNELS; kernels++) {
        tally counts = {.too_large = 1};
        for (unsigned most = 3; counts.too_large; most *= most) {
            char limits[64];
            snprintf(limits, sizeof limits, "maxComputeWorkgroupsPerDimension=%u", most);
            assert_true(most < 65535);
            model_rig_open(&f->rig, (gnl_device_desc){.limits = limits}, kernels);
            check_suite suite = suite_for(f->rig.device, kernels, 1);
            counts = (tally){0};
            suite.report = count_failure;
            suite.user = &counts;
            check_all(&suite);
            assert_int_equal(counts.wrong, 0);
            assert_true(most > 3 || counts.too_large);
            if (most == 81)
                assert_plans_right(&f->rig, &f->tokens, f->logits);
            model_rig_close(&f->rig);
        }
    }
}

// ---- Adapters ----

static uint32_t subgroup_size(gnl_device *device) {
    static const gpu_shader probe = {
        .source = "@group(0) @binding(0) var<storage, read_write> size: u32;\n"
                  "@compute @workgroup_size(64) fn main(@builtin(subgroup_size) lanes: u32) { size = lanes; }\n",
        .binding_count = 1,
        .writable = 1};
    check c = check_begin(&(check_suite){.device = device});
    gnl_error *error = &c.graph.error;
    gpu_range result = check_memory(&c, NULL, 4);
    gpu_dispatch dispatch = {.pipeline = gpu_pipeline_get(device, &probe, error), .groups = {1, 1}};
    assert_ok(dispatch.pipeline && (dispatch.bindings = gpu_bindings_create(device, dispatch.pipeline, &result, error)),
              *error);
    assert_ok(gpu_submit(device, &(gpu_work){.dispatches = &dispatch, .dispatch_count = 1}, error), *error);
    const uint32_t *downloaded = check_download(&c, result);
    uint32_t size = downloaded ? *downloaded : 0;
    gpu_bindings_free(device, dispatch.bindings);
    check_end(&(check_suite){0}, &c, "probe");
    return size;
}

// lavapipe reads its vector width once, so CMakeLists.txt starts a process for each.
static void subgroups_of_another_size(void **state) {
    const char *bits = getenv("LP_NATIVE_VECTOR_WIDTH");
    if (!bits) {
        print_message("LP_NATIVE_VECTOR_WIDTH is not set\n");
        skip();
        return;
    }
    rig_need("llvmpipe@vulkan");
    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.spec = "llvmpipe@vulkan"}, &error);
    assert_ok(device, error);
    assert_int_equal(subgroup_size(device), strtol(bits, NULL, 10) / 32);
    gnl_device_close(device);
    run(*state, "llvmpipe@vulkan", NULL, GPU_KERNELS, strcmp(bits, "128") == 0 ? 2 : 3);
    if (getenv("GUNNEL_FULL_TESTS"))
        run(*state, "llvmpipe@vulkan", NULL, CPU_KERNELS, ALL);
}

static void opengl(void **state) {
    rig_need("llvmpipe@gl");
    run(*state, "cpu@gl", NULL, CPU_KERNELS, 5);
    if (getenv("GUNNEL_FULL_TESTS")) // its compiler takes a minute for these
        run(*state, "cpu@gl", NULL, GPU_KERNELS, 0);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(profiles_default),           cmocka_unit_test(profiles_compatibility),
        cmocka_unit_test(profiles_of_adapters),       cmocka_unit_test(kernels_for_gpus),
        cmocka_unit_test(kernels_without_packed_dot), cmocka_unit_test(kernels_with_run_time_checks),
        cmocka_unit_test(kernels_for_cpus),           cmocka_unit_test(kernels_on_folded_grids),
        cmocka_unit_test(subgroups_of_another_size),  cmocka_unit_test(opengl),
        cmocka_unit_test(kernels_for_tensor_cores),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
