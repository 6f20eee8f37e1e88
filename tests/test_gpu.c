// The GPU interface on whatever device is the default.
#include "base/numbers.h"
#include "gpu/gpu.h"
#include "native/platform.h"
#include "support/testing.h"

enum { WORDS = 256, BYTES = WORDS * 4 };

static const gpu_shader add_one = {
    .name = "add_one",
    .source = "@group(0) @binding(0) var<storage, read> a: array<u32>;\n"
              "@group(0) @binding(1) var<storage, read_write> b: array<u32>;\n"
              "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {\n"
              "    b[id.x] = a[id.x] + 1u;\n"
              "}\n",
    .binding_count = 2,
    .writable = 2,
};

static void test_smoke(void **state) {
    (void)state;
    gnl_error error;
    gnl_device *device = gnl_device_open(NULL, &error);
    assert_ok(device, error);
    gpu_range r[2] = {{gpu_buffer_create(device, BYTES, &error), 0, BYTES},
                      {gpu_buffer_create(device, BYTES, &error), 0, BYTES}};
    uint32_t in[WORDS] = {41};
    assert_ok(gpu_write(device, r[0], in, &error), error);
    gpu_dispatch d = {gpu_pipeline_get(device, &add_one, &error), NULL, {4, 1}};
    assert_ok(d.pipeline, error);
    d.bindings = gpu_bindings_create(device, d.pipeline, r, &error);
    gpu_readback *back = gpu_readback_create(device, BYTES, &error);
    assert_ok(gpu_submit(device, &(gpu_work){&d, 1, back, r[1], false}, &error), error);
    while (gpu_in_flight(device))
        assert_ok(gpu_poll(device, &error), error);
    assert_int_equal(*(const uint32_t *)gpu_readback_data(device, back), 42);
    gpu_readback_free(device, back);
    gpu_bindings_free(device, d.bindings);
    gpu_buffer_free(device, r[0].buffer);
    gpu_buffer_free(device, r[1].buffer);
    gnl_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_smoke)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
