// The GPU interface, on the default device, through each driver.
#include "base/numbers.h"
#include "gpu/driver.h"
#include "support/gpu_rig.h"

static int open_rig(void **state) {
    static gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){0});
    *state = &rig;
    return 0;
}

static int close_rig(void **state) {
    rig_close(*state);
    return 0;
}

static void test_names_the_device_and_warns_of_a_cpu(void **state) {
    const gpu_rig *rig = *state;
    assert_contains(text_string(&rig->log), gnl_device_name(rig->device));
    assert_int_equal(strstr(text_string(&rig->log), "!this device runs on the CPU") != NULL,
                     gpu_capabilities(rig->device)->pace == GPU_CPU);
}

static void test_queued_submits_arrive_in_order(void **state) {
    const gpu_rig *rig = *state;
    enum { DEPTH = 5 };
    gnl_error error;
    gpu_readback *readbacks[DEPTH];
    gpu_work work = rig_work(rig);
    for (int i = 0; i < DEPTH; i++)
        assert_ok(readbacks[i] = gpu_readback_create(rig->device, RIG_BYTES, &error), error);
    for (uint32_t round = 0; round < 3; round++) {
        for (int i = 0; i < DEPTH; i++) {
            work.readback = readbacks[i];
            assert_ok(gpu_submit(rig->device, &work, &error), error);
        }
        for (uint32_t i = 0; i < DEPTH; i++) {
            while (gpu_in_flight(rig->device) >= DEPTH - i)
                assert_ok(gpu_poll(rig->device, &error), error);
            const uint32_t *words = gpu_readback_data(rig->device, readbacks[i]);
            assert_int_equal(words ? words[RIG_WORDS - 1] : 0, 2 * (round * DEPTH + i + 1)); // buffers start as zeros
        }
    }
    for (int i = 0; i < DEPTH; i++)
        gpu_readback_free(rig->device, readbacks[i]);
}

static void test_a_readback_in_flight_may_be_freed_but_not_reused(void **state) {
    const gpu_rig *rig = *state;
    gnl_error error;
    gpu_work work = rig_work(rig);
    assert_ok(work.readback = gpu_readback_create(rig->device, RIG_BYTES, &error), error);
    assert_ok(gpu_submit(rig->device, &work, &error), error);
    assert_null(gpu_readback_data(rig->device, work.readback));
    assert_refused(gpu_submit(rig->device, &work, &error), error, GNL_ERROR_ARGUMENT, "in flight");
    gpu_readback_free(rig->device, work.readback);
    rig_assert_computes(rig);
    work = rig_work(rig);
    assert_ok(gpu_submit(rig->device, &work, &error), error); // and the device is closed under this one
}

static void test_bindings_that_browsers_refuse(void **state) {
    const gpu_rig *rig = *state;
    gnl_error error;
    gpu_shader shader = {
        .name = "pair",
        .source = "@group(0) @binding(0) var<storage, read_write> a: array<u32>;\n"
                  "@group(0) @binding(1) var<storage, read_write> b: array<u32>;\n"
                  "@compute @workgroup_size(1) fn main() { a[0] = b[0]; }\n",
        .binding_count = 2,
        .writable = 3,
    };
    gpu_pipeline *both = gpu_pipeline_get(rig->device, &shader, &error);
    assert_ok(both, error);
    gpu_pipeline *mixed = rig->steps[0].pipeline;
    gpu_buffer *a = rig->ranges[0].buffer, *b = rig->ranges[1].buffer;
    const struct {
        gpu_pipeline *pipeline;
        gpu_range ranges[2];
        const char *complaint; // NULL when allowed
    } cases[] = {
        {both, {{a, 0, 256}, {a, 256, 256}}, NULL},
        {both, {{a, 256, 768}, {a, 0, 256}}, NULL},
        {both, {{a, 0, 260}, {a, 256, 256}}, "overlap"},
        {both, {{a, 512, 4}, {a, 0, 1024}}, "overlap"},
        {mixed, {{a, 0, 256}, {a, 512, 256}}, "both read-only and writable"},
        {mixed, {{a, 32, 256}, {b, 0, 256}}, "unaligned"},
        {mixed, {{a, 0, 256}, {b, 0, 6}}, "unaligned"},
        {mixed, {{a, 0, 0}, {b, 0, 256}}, "empty"},
        {mixed, {{a, 0, 4}, {NULL, 0, 256}}, "empty"},
        {mixed, {{a, 768, 260}, {b, 0, 256}}, "outside"},
        {mixed, {{a, UINT64_MAX - 255, 512}, {b, 0, 256}}, "outside"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gpu_bindings *bindings = gpu_bindings_create(rig->device, cases[i].pipeline, cases[i].ranges, &error);
        if (cases[i].complaint)
            assert_refused(bindings, error, GNL_ERROR_ARGUMENT, cases[i].complaint);
        else
            assert_ok(bindings, error);
        gpu_bindings_free(rig->device, bindings);
    }
    rig_assert_computes(rig);
}

static void test_bad_calls_leave_the_device_usable(void **state) {
    const gpu_rig *rig = *state;
    gnl_device *device = rig->device;
    gnl_error error;
    const uint32_t words[2] = {0};
    gpu_buffer *buffer = rig->ranges[0].buffer;
    assert_refused(gpu_write(device, (gpu_range){buffer, 2, 4}, words, &error), error, GNL_ERROR_ARGUMENT, "unaligned");
    assert_refused(gpu_write(device, (gpu_range){buffer, RIG_BYTES - 4, 8}, words, &error), error, GNL_ERROR_ARGUMENT,
                   "outside");
    assert_refused(gpu_buffer_create(device, UINT64_MAX, &error), error, GNL_ERROR_MEMORY, "maxBufferSize");
    gpu_shader broken = {.name = "broken", .source = "@compute @workgroup_size(1) fn main() { nonsense(); }"};
    assert_refused(gpu_pipeline_get(device, &broken, &error), error, GNL_ERROR_DEVICE, "nonsense");
    gpu_work work = rig_work(rig);
    work.result.bytes = 0;
    assert_refused(gpu_submit(device, &work, &error), error, GNL_ERROR_ARGUMENT, "cannot receive");
    work.result.bytes = RIG_BYTES + 4;
    assert_refused(gpu_submit(device, &work, &error), error, GNL_ERROR_ARGUMENT, "outside");
    rig_assert_computes(rig);
}

static void test_timed_submits_give_a_pair_per_dispatch(void **state) {
    const gpu_rig *rig = *state;
    if (!gpu_capabilities(rig->device)->timestamps)
        skip();
    gnl_error error;
    static gpu_dispatch steps[GPU_MAX_TIMED];
    for (size_t i = 0; i < GPU_MAX_TIMED; i++)
        steps[i] = rig->steps[i % 2];
    gpu_work work = {.dispatches = steps, .dispatch_count = GPU_MAX_TIMED, .timed = true};
    assert_ok(work.readback = gpu_readback_create(rig->device, GPU_MAX_TIMED * 16, &error), error);
    assert_ok(gpu_submit(rig->device, &work, &error), error);
    assert_ok(rig_wait(rig, &error), error);
    const uint64_t *times = gpu_readback_data(rig->device, work.readback);
    for (size_t i = 0; i < GPU_MAX_TIMED; i++)
        assert_true(times[2 * i] <= times[2 * i + 1]);
    assert_true(times[2 * GPU_MAX_TIMED - 1] > times[0]);
    gpu_readback_free(rig->device, work.readback);
}

static void count_shader(void *count, const char *name, const char *wgsl) {
    (void)name, (void)wgsl;
    ++*(int *)count;
}

static void test_pipelines_are_cached_by_source(void **state) {
    (void)state;
    int compiled = 0;
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){.on_shader = count_shader, .on_shader_user = &compiled});
    char source[] = "@compute @workgroup_size(1) fn main() {}";
    gpu_shader shader = {.name = "nothing", .source = source};
    gpu_pipeline *first = gpu_pipeline_get(rig.device, &shader, NULL);
    assert_non_null(first);
    assert_ptr_equal(gpu_pipeline_get(rig.device, &shader, NULL), first);
    assert_int_equal(compiled, 2);
    *strchr(source, '1') = '2';
    assert_ptr_not_equal(gpu_pipeline_get(rig.device, &shader, NULL), first);
    assert_int_equal(compiled, 3);
    rig_close(&rig);
}

static void test_lowered_limits_are_enforced(void **state) {
    (void)state;
    gpu_rig rig;
    rig_open(&rig,
             (gnl_device_desc){.limits = "shader-f16=0,subgroups=0,timestamp-query=0,maxBufferSize=4096,"
                                         "maxStorageBufferBindingSize=1024,maxComputeWorkgroupsPerDimension=2,"
                                         "maxComputeInvocationsPerWorkgroup=64,maxStorageBuffersPerShaderStage=2"});
    gnl_error error;
    // Only wgpu can refuse these, so the device itself was requested with less.
    static const char *const sources[] = {
        "enable f16; var<private> x: f16; @compute @workgroup_size(1) fn main() { x = 1h; }",
        "var<private> x: u32; @compute @workgroup_size(1) fn main() { x = subgroupAdd(1u); }",
        "@compute @workgroup_size(65) fn main() {}",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_refused(gpu_pipeline_get(rig.device, &(gpu_shader){.source = sources[i]}, &error), error,
                       GNL_ERROR_DEVICE, "does not compile");
    assert_refused(gpu_pipeline_get(rig.device, &(gpu_shader){.source = "", .binding_count = 3}, &error), error,
                   GNL_ERROR_LIMIT, "storage buffers");

    assert_refused(gpu_buffer_create(rig.device, 4100, &error), error, GNL_ERROR_MEMORY, "4096");
    gpu_range ranges[] = {{gpu_buffer_create(rig.device, 4096, &error), 0, 1028}, rig.ranges[1]};
    assert_refused(gpu_bindings_create(rig.device, rig.steps[0].pipeline, ranges, &error), error, GNL_ERROR_LIMIT,
                   "maxStorageBufferBindingSize");
    gpu_buffer_free(rig.device, ranges[0].buffer);

    gpu_work work = rig_work(&rig);
    for (int axis = 0; axis < 2; axis++) {
        rig.steps[1].groups[axis]++;
        assert_refused(gpu_submit(rig.device, &work, &error), error, GNL_ERROR_LIMIT, "workgroups");
        rig.steps[1].groups[axis]--;
    }
    work.timed = true;
    assert_refused(gpu_submit(rig.device, &work, &error), error, GNL_ERROR_UNSUPPORTED, "timestamp-query");
    rig_assert_computes(&rig);
    rig_close(&rig);
}

static void test_opengl_computes_beside_another_device(void **state) {
    rig_need("cpu@gl");
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){.spec = "cpu@gl"});
    assert_int_equal(gnl_device_describe(rig.device)->backend, GNL_BACKEND_GL);
    rig_assert_computes(&rig);
    rig_assert_computes(*state);
    rig_close(&rig);
}

static void test_the_list_agrees_with_opening(void **state) {
    const gpu_rig *rig = *state;
    gnl_error error;
    gnl_device_list *list = gnl_device_list_all(NULL, &error);
    assert_ok(list, error);
    assert_string_equal(list->chosen->name, gnl_device_name(rig->device));
    size_t total = 0;
    for (gnl_device_type type = GNL_DEVICE_DISCRETE; type <= GNL_DEVICE_CPU; type++)
        total += gnl_device_count(list, type);
    assert_int_equal(total, list->card_count);

    gnl_device_id id;
    assert_ok(gnl_device_id_from_spec(list->chosen->name, &id, &error), error);
    assert_int_equal(id.type, list->chosen->id.type);
    gnl_device_spec absent = gnl_device_id_to_spec((gnl_device_id){id.type, gnl_device_count(list, id.type)});
    assert_refused(gnl_device_open(&(gnl_device_desc){.spec = absent.text}, &error), error, GNL_ERROR_DEVICE,
                   list->cards[0].adapters[0].name);
    gnl_free(list);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_names_the_device_and_warns_of_a_cpu),
        RIG_TEST(test_queued_submits_arrive_in_order),
        RIG_TEST(test_a_readback_in_flight_may_be_freed_but_not_reused),
        RIG_TEST(test_bindings_that_browsers_refuse),
        RIG_TEST(test_bad_calls_leave_the_device_usable),
        RIG_TEST(test_timed_submits_give_a_pair_per_dispatch),
        cmocka_unit_test(test_pipelines_are_cached_by_source),
        cmocka_unit_test(test_lowered_limits_are_enforced),
        RIG_TEST(test_opengl_computes_beside_another_device),
        RIG_TEST(test_the_list_agrees_with_opening),
    };
    int failed = cmocka_run_group_tests_name("the build's driver", tests, NULL, NULL);
    driver_for_own_devices = &webgpu_driver;
    return failed + cmocka_run_group_tests_name("webgpu.h", tests, NULL, NULL);
}
