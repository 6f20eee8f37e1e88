#include "support/gpu_rig.h"

#include "platform/platform.h"

static const gpu_shader add_one = {
    .name = "add_one",
    .source = "@group(0) @binding(0) var<storage, read> a: array<u32>;\n"
              "@group(0) @binding(1) var<storage, read_write> b: array<u32>;\n"
              "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {\n"
              "    b[id.y * 128u + id.x] = a[id.y * 128u + id.x] + 1u;\n"
              "}\n",
    .binding_count = 2,
    .writable = 2,
};

static void keep_message(void *log, gnl_log_level level, const char *message) {
    text_printf(log, "%s%s\n", level == GNL_LOG_WARNING ? "!" : "", message);
}

void rig_open(gpu_rig *rig, gnl_device_desc desc) {
    *rig = (gpu_rig){0};
    gnl_error error;
    desc.log = (gnl_logger){keep_message, &rig->log};
    assert_ok(rig->device = gnl_device_open(&desc, &error), error);
    gpu_pipeline *pipeline = gpu_pipeline_get(rig->device, &add_one, &error);
    assert_ok(pipeline, error);
    for (int i = 0; i < 2; i++) {
        rig->ranges[i] = (gpu_range){gpu_buffer_create(rig->device, RIG_BYTES, &error), 0, RIG_BYTES};
        assert_ok(rig->ranges[i].buffer, error);
    }
    for (int i = 0; i < 2; i++) {
        const gpu_range ranges[] = {rig->ranges[i], rig->ranges[1 - i]};
        rig->steps[i] = (gpu_dispatch){pipeline, gpu_bindings_create(rig->device, pipeline, ranges, &error), {2, 2}};
        assert_ok(rig->steps[i].bindings, error);
    }
    assert_ok(rig->readback = gpu_readback_create(rig->device, RIG_BYTES, &error), error);
}

void rig_close(gpu_rig *rig) {
    gpu_readback_free(rig->device, rig->readback);
    for (int i = 0; i < 2; i++) {
        gpu_bindings_free(rig->device, rig->steps[i].bindings);
        gpu_buffer_free(rig->device, rig->ranges[i].buffer);
    }
    assert_int_equal(gnl_device_used_bytes(rig->device), 0);
    gnl_device_close(rig->device);
    text_free(&rig->log);
}

gpu_work rig_work(const gpu_rig *rig) {
    return (gpu_work){
        .dispatches = rig->steps, .dispatch_count = 2, .readback = rig->readback, .result = rig->ranges[0]};
}

bool rig_wait(const gpu_rig *rig, gnl_error *error) {
    while (gpu_poll(rig->device, error)) {
        if (gpu_in_flight(rig->device) == 0)
            return true;
        platform_sleep(1e-4);
    }
    return false;
}

void rig_assert_computes(const gpu_rig *rig) {
    gnl_error error;
    uint32_t words[RIG_WORDS];
    for (uint32_t i = 0; i < RIG_WORDS; i++)
        words[i] = i * 7;
    gpu_work work = rig_work(rig);
    assert_ok(gpu_write(rig->device, rig->ranges[0], words, &error), error);
    assert_ok(gpu_submit(rig->device, &work, &error), error);
    assert_ok(rig_wait(rig, &error), error);
    for (uint32_t i = 0; i < RIG_WORDS; i++)
        words[i] += 2;
    const void *result = gpu_readback_data(rig->device, rig->readback);
    assert_non_null(result);
    assert_memory_equal(result, words, sizeof words);
}

void rig_need(const char *spec) {
    gnl_device_id id;
    gnl_error error;
    if (!gnl_device_id_from_spec(spec, &id, &error)) {
        print_message("%s\n", error.message);
        skip();
    }
}
