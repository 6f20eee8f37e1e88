// Parsing limits and specs.
#include "base/numbers.h"
#include "gpu/limits.h"
#include "gpu/spec.h"
#include "support/fuzz.h"
#include "support/gpu_rig.h"

static const gnl_features ample = {true,       true,       true,    true,  false, false,
                                   UINT64_MAX, 4294967295, 1048576, 49152, 1024,  .max_groups = 65535};

static void test_limits_only_lower(void **state) {
    (void)state;
    gnl_error error;
    gnl_features features = ample;
    assert_ok(limits_lower(&features, NULL, &error), error);
    gpu_caps caps = limits_to_caps(GNL_DEVICE_INTEGRATED, &features);
    assert_int_equal(caps.kind, GPU_INTEGRATED);
    assert_int_equal(caps.max_binding_bytes, 4294967292);
    assert_int_equal(caps.max_bindings, GPU_MAX_BINDINGS);

    assert_ok(limits_lower(&features,
                           " Shader-F16 = 0, shader-f16=1,subgroups=1,packed_4x8_integer_dot_product=false,,"
                           "maxbuffersize=16MiB,maxComputeWorkgroupStorageSize=65536,"
                           "maxComputeInvocationsPerWorkgroup=128,maxStorageBuffersPerShaderStage=8,",
                           &error),
              error);
    caps = limits_to_caps(GNL_DEVICE_CPU, &features);
    assert_true(!caps.f16 && caps.subgroups && caps.timestamps && !caps.packed_dot);
    assert_int_equal(caps.max_buffer_bytes, 16 * MIB);
    assert_int_equal(caps.max_binding_bytes, 16 * MIB);
    assert_int_equal(caps.max_workgroup_bytes, 49152);
    assert_int_equal(caps.max_threads, 128);
    assert_int_equal(caps.max_bindings, 8);
}

static void test_gpu_kernels_leave_the_pace(void **state) {
    (void)state;
    gnl_error error;
    gnl_features features = ample;
    assert_ok(limits_lower(&features, "Kernels = GPU", &error), error);
    gpu_caps caps = limits_to_caps(GNL_DEVICE_CPU, &features);
    assert_true(caps.kind == GPU_DISCRETE && caps.pace == GPU_CPU);
    assert_int_equal(caps.queue_depth, limits_to_caps(GNL_DEVICE_CPU, &ample).queue_depth);
    assert_int_equal(limits_to_caps(GNL_DEVICE_INTEGRATED, &features).kind, GPU_INTEGRATED);
    assert_ok(limits_lower(&features, "kernels=own", &error), error);
    assert_int_equal(limits_to_caps(GNL_DEVICE_CPU, &features).kind, GPU_CPU);
}

static void test_bad_limits_are_explained(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"f16=0", "use one of shader-f16, subgroups"},
        {"shader-f16", "NAME=VALUE"},
        {"kernels=fast", "gpu or own"},
        {"subgroups=2", "0 or 1"},
        {"subgroups=", "0 or 1"},
        {"maxBufferSize=-1", "whole number"},
        {"maxBufferSize=1e9", "whole number"},
        {"maxBufferSize=255", "at least 256"},
        {"maxBufferSize=18446744073709552640", "whole number"},
        {"maxBufferSize=17179869185GiB", "whole number"},
        {"maxComputeWorkgroupsPerDimension=0", "at least 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gnl_error error;
        gnl_features features = ample;
        assert_refused(limits_lower(&features, cases[i][0], &error), error, GNL_ERROR_ARGUMENT, cases[i][1]);
    }
}

static void test_ids_and_specs_convert_both_ways(void **state) {
    (void)state;
    uint64_t seed = 3;
    gnl_device_id back;
    for (int i = 0; i < 200; i++) {
        gnl_device_id id = {(gnl_device_type)(i % 4), (uint32_t)random_next(&seed) >> i % 32};
        assert_true(gnl_device_id_from_spec(gnl_device_id_to_spec(id).text, &back, NULL));
        assert_memory_equal(&back, &id, sizeof id);
    }
    assert_true(gnl_device_id_from_spec("VirtualGpu(7)", &back, NULL));
    assert_string_equal(gnl_device_id_to_spec(back).text, "virtual:7");
    assert_true(gnl_device_id_from_spec("Cpu", &back, NULL));
    assert_string_equal(gnl_device_id_to_spec(back).text, "cpu:0");
}

static void test_fuzz(void **state) {
    (void)state;
    static const char *const originals[] = {"DiscreteGpu(1)@vulkan", "gl:cpu:0", "12",
                                            "shader-f16=0,maxBufferSize=16MiB,maxComputeWorkgroupSizeX=64"};
    static const char *const words[] = {"@", ":", ",", "=", " ", "gl", "cpu", "GiB", "99999999999999999999", NULL};
    uint64_t seed = 5;
    for (size_t round = 0; round < fuzz_rounds(100000); round++) {
        text mutated = fuzz_mutate(&seed, span_of(originals[round % COUNT_OF(originals)]), words);
        text source = {0};
        text_append(&source, mutated.data, mutated.length);
        const char *string = text_string(&source);

        device_spec spec = spec_parse(string);
        if (spec.kind == SPEC_NAME)
            assert_true(spec.name.length > 0 && spec.name.data >= string &&
                        spec.name.data + spec.name.length <= string + strlen(string));
        gnl_features features = ample;
        gnl_error error = {0};
        if (limits_lower(&features, string, &error))
            assert_true(features.max_binding_bytes >= GPU_BINDING_ALIGNMENT && features.max_threads > 0 &&
                        features.max_threads <= ample.max_threads);
        else
            assert_int_equal(error.status, GNL_ERROR_ARGUMENT);
        text_free(&source);
        text_free(&mutated);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_limits_only_lower),
        cmocka_unit_test(test_gpu_kernels_leave_the_pace),
        cmocka_unit_test(test_bad_limits_are_explained),
        cmocka_unit_test(test_ids_and_specs_convert_both_ways),
        cmocka_unit_test(test_fuzz),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
