// Devices that refuse, hang, fill up or get lost, and devices that the program owns.
// lavapipe's heap is as large as the machine's memory, so a machine that seems small gives wgpu's real failures.
#define _GNU_SOURCE
#include "base/numbers.h"
#include "support/gpu_rig.h"

#include <stdio.h>

#ifdef __GLIBC__

#include "gpu/native/device.h"
#include "gpu/webgpu/device.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define LAVAPIPE "cpu@vulkan"

// wgpu-native's dead devices are leaked on purpose, and freed memory must really be freed.
// NOLINTNEXTLINE(bugprone-reserved-identifier,misc-use-internal-linkage)
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "detect_leaks=0:quarantine_size_mb=0";
}

// ---- These stand in front of the system's call, and of the driver's ----

static const driver *tested;
static int refusals;
static bool frozen;

enum { MACHINE_BYTES = 256 << 20, TOO_MANY_BYTES = 2 * MACHINE_BYTES };

// ASan calls this before it is ready.
__attribute__((visibility("default"), no_sanitize("address", "undefined"))) long sysconf(int name) {
    extern long __sysconf(int); // NOLINT
    return name == _SC_PHYS_PAGES ? MACHINE_BYTES / __sysconf(_SC_PAGESIZE) : __sysconf(name);
}

static driver_device *open_or_refuse(driver_instance *instance, driver_adapter *adapter, const driver_features *wanted,
                                     driver_failure *failure) {
    driver_features asked = *wanted;
    if (refusals > 0) {
        refusals--;
        asked.max_threads_x = INT32_MAX;
    }
    return tested->open(instance, adapter, &asked, failure);
}

static bool poll_unless_frozen(driver_device *device, uint64_t *finished, driver_failure *failure) {
    return frozen || tested->poll(device, finished, failure);
}

static void test_with(const driver *calls) {
    static driver faulty;
    tested = calls;
    faulty = *calls;
    faulty.open = open_or_refuse;
    faulty.poll = poll_unless_frozen;
    driver_for_own_devices = &faulty;
}

// ---- Helpers ----

static uint64_t mapped_bytes(void) {
    text statistics = read_whole_file("/proc/self/statm");
    uint64_t pages = strtoull(text_string(&statistics), NULL, 10);
    text_free(&statistics);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

static int restore(void **state) {
    (void)state;
    refusals = 0;
    frozen = false;
    return 0;
}

// wgpu gives up a device that has no room for the staging memory of a write.
static void lose_device(WGPUDevice device) {
    WGPUBuffer buffer =
        wgpuDeviceCreateBuffer(device, &(WGPUBufferDescriptor){.size = 4, .usage = WGPUBufferUsage_CopyDst});
    void *data = calloc(1, TOO_MANY_BYTES);
    // An older lavapipe has a heap of a fixed size, and asks malloc.
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_AS, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){mapped_bytes() + MACHINE_BYTES, usual.rlim_max}), 0);
    wgpuQueueWriteBuffer(wgpuDeviceGetQueue(device), buffer, 0, data, TOO_MANY_BYTES);
    assert_int_equal(setrlimit(RLIMIT_AS, &usual), 0);
    free(data);
}

static void assert_stays_failed(const gpu_rig *rig, gnl_status status, const char *part) {
    gnl_error error;
    uint32_t word = 0;
    gpu_work work = rig_work(rig);
    assert_refused(gpu_submit(rig->device, &work, &error), error, status, part);
    assert_refused(gpu_submit(rig->device, &(gpu_work){0}, &error), error, status, part);
    assert_refused(gpu_poll(rig->device, &error), error, status, part);
    assert_refused(gpu_buffer_create(rig->device, 4, &error), error, status, part);
    assert_refused(gpu_write(rig->device, (gpu_range){rig->ranges[0].buffer, 0, 4}, &word, &error), error, status,
                   part);
}

// ---- gunnel's own devices ----

static void test_a_refusing_adapter_gives_way_to_the_next(void **state) {
    (void)state;
    rig_need(LAVAPIPE);
    rig_need("cpu@gl");
    gpu_rig rig;
    refusals = 1;
    rig_open(&rig, (gnl_device_desc){.spec = "default"});
    assert_contains(text_string(&rig.log), "!cannot open ");
    assert_contains(text_string(&rig.log), "trying the next");
    rig_assert_computes(&rig);
    rig_close(&rig);

    gnl_error error;
    refusals = INT32_MAX;
    assert_refused(gnl_device_open(NULL, &error), error, GNL_ERROR_DEVICE, "cannot open");
}

static void test_a_hung_submit_is_an_error(void **state) {
    (void)state;
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){.timeout_seconds = 0.01});
    gnl_error error;
    gpu_work work = rig_work(&rig);
    frozen = true;
    assert_ok(gpu_submit(rig.device, &work, &error), error);
    assert_refused(rig_wait(&rig, &error), error, GNL_ERROR_DEVICE, "hung");
    assert_stays_failed(&rig, GNL_ERROR_DEVICE, "hung");
    rig_close(&rig);
}

static void test_invalid_work_is_an_error(void **state) {
    (void)state;
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){0});
    gnl_error error;
    gpu_shader other = {.binding_count = 1, .source = "@compute @workgroup_size(1) fn main() {}"};
    assert_ok(rig.steps[1].pipeline = gpu_pipeline_get(rig.device, &other, &error), error);
    assert_stays_failed(&rig, GNL_ERROR_DEVICE, "refused its work");
    rig_close(&rig);
}

static void test_a_smaller_buffer_may_follow_one_that_did_not_fit(void **state) {
    (void)state;
    rig_need(LAVAPIPE);
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){.spec = LAVAPIPE});
    rig_assert_computes(&rig);
    gnl_error error;
    rig.device->caps.max_total_bytes = 0; // so that the driver itself refuses
    assert_refused(gpu_buffer_create(rig.device, TOO_MANY_BYTES, &error), error, GNL_ERROR_MEMORY,
                   "no room for 512 MiB");
    gpu_buffer *smaller = gpu_buffer_create(rig.device, 64 * MIB, &error);
    assert_ok(smaller, error);
    rig_assert_computes(&rig);
    gpu_buffer_free(rig.device, smaller);
    rig_close(&rig);
}

static void test_no_room_for_a_write_is_an_error(void **state) {
    (void)state;
    rig_need(LAVAPIPE);
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){.spec = LAVAPIPE});
    gnl_error error;
    // wgpu-native finds the staging memory before it looks at the buffer's size.
    gpu_range range = {rig.ranges[0].buffer, 0, TOO_MANY_BYTES};
    range.buffer->bytes = range.bytes;
    void *data = calloc(1, range.bytes);
    assert_refused(gpu_write(rig.device, range, data, &error), error, GNL_ERROR_MEMORY, "out of memory");
    free(data);
    range.buffer->bytes = RIG_BYTES;
    assert_stays_failed(&rig, GNL_ERROR_MEMORY, "out of memory");
    rig_close(&rig);
}

// 1.25 GiB pass through, and lavapipe maps all that it allocates.
static void test_buffers_and_staging_memory_are_returned(void **state) {
    (void)state;
    rig_need(LAVAPIPE);
    enum { PIECE = 4 << 20, PIECES = 8 };
    static char piece[PIECE];
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){.spec = LAVAPIPE});
    rig_assert_computes(&rig);
    gnl_error error;
    uint64_t before = mapped_bytes();
    for (int round = 0; round < 40; round++) {
        gpu_buffer *buffer = gpu_buffer_create(rig.device, (uint64_t)PIECE * PIECES, &error);
        assert_ok(buffer, error);
        for (uint64_t i = 0; i < PIECES; i++) {
            assert_ok(gpu_write(rig.device, (gpu_range){buffer, i * PIECE, PIECE}, piece, &error), error);
            if (round < 20) // the rest are freed with their writes still queued
                assert_ok(gpu_submit(rig.device, &(gpu_work){0}, &error), error);
        }
        gpu_buffer_free(rig.device, buffer);
        assert_ok(rig_wait(&rig, &error), error);
    }
    assert_true(mapped_bytes() < before + 200 * MIB);
    rig_close(&rig);
}

// ---- The program's devices ----

typedef struct program {
    gnl_wgpu wgpu;
    int errors, losses;
} program;

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message, void *owner,
                      void *unused) {
    (void)status, (void)message, (void)unused;
    ((program *)owner)->wgpu.device = device;
}

static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView message, void *owner,
                       void *unused) {
    (void)status, (void)message, (void)unused;
    ((program *)owner)->wgpu.adapter = adapter;
}

static void on_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message, void *owner, void *unused) {
    (void)device, (void)type, (void)message, (void)unused;
    ((program *)owner)->errors++;
}

static void on_lost(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message, void *owner,
                    void *unused) {
    (void)device, (void)reason, (void)message, (void)unused;
    ((program *)owner)->losses++;
}

// With WebGPU's default features and limits.
static void program_start(program *owner) {
    rig_need(LAVAPIPE);
    *owner = (program){0};
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Vulkan};
    owner->wgpu.instance = wgpuCreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
    wgpuInstanceRequestAdapter(
        owner->wgpu.instance,
        &(WGPURequestAdapterOptions){.featureLevel = WGPUFeatureLevel_Core, .forceFallbackAdapter = true},
        (WGPURequestAdapterCallbackInfo){
            .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_adapter, .userdata1 = owner});
    assert_non_null(owner->wgpu.adapter);
    WGPUDeviceDescriptor descriptor = {
        .uncapturedErrorCallbackInfo = {.callback = on_error, .userdata1 = owner},
        .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_lost, .userdata1 = owner},
    };
    wgpuAdapterRequestDevice(owner->wgpu.adapter, &descriptor,
                             (WGPURequestDeviceCallbackInfo){
                                 .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_device, .userdata1 = owner});
    assert_non_null(owner->wgpu.device);
}

static void test_an_adopted_device_stays_the_programs(void **state) {
    (void)state;
    program owner;
    program_start(&owner);
    gnl_error error;
    assert_refused(gnl_device_open(&(gnl_device_desc){.adopt.device = owner.wgpu.device}, &error), error,
                   GNL_ERROR_ARGUMENT, "instance");
    for (int round = 0; round < 2; round++) {
        gpu_rig rig;
        rig_open(&rig, (gnl_device_desc){.adopt = owner.wgpu, .limits = "maxStorageBuffersPerShaderStage=4"});
        const gpu_caps *caps = gpu_capabilities(rig.device);
        assert_false(caps->f16 || caps->subgroups || caps->timestamps);
        assert_int_equal(caps->max_bindings, 4);
        assert_int_equal(caps->kind, owner.wgpu.adapter ? GPU_CPU : GPU_DISCRETE);
        rig_assert_computes(&rig);
        gpu_shader other = {.binding_count = 1, .source = "@compute @workgroup_size(1) fn main() {}"};
        assert_ok(rig.steps[1].pipeline = gpu_pipeline_get(rig.device, &other, &error), error);
        assert_stays_failed(&rig, GNL_ERROR_DEVICE, "refused its work");
        rig_close(&rig);
        owner.wgpu.adapter = NULL;
    }
    assert_int_equal(owner.errors, 0);
    wgpuDeviceCreateBuffer(owner.wgpu.device, &(WGPUBufferDescriptor){.size = 4});
    assert_int_equal(owner.errors, 1);
    assert_int_equal(owner.losses, 0);
    wgpuDeviceRelease(owner.wgpu.device);
}

static void test_a_lost_device_is_an_error(void **state) {
    (void)state;
    for (int in_flight = 0; in_flight < 2; in_flight++) {
        program owner;
        program_start(&owner);
        gpu_rig rig;
        rig_open(&rig, (gnl_device_desc){.adopt = owner.wgpu});
        gnl_error error;
        gpu_work work = rig_work(&rig);
        if (in_flight)
            assert_ok(gpu_submit(rig.device, &work, &error), error);
        lose_device(owner.wgpu.device);
        if (in_flight) {
            assert_refused(rig_wait(&rig, &error), error, GNL_ERROR_DEVICE, "lost");
            assert_null(gpu_readback_data(rig.device, rig.readback));
        }
        assert_stays_failed(&rig, GNL_ERROR_DEVICE, "lost");
        rig_close(&rig);
    }
}

int main(void) {
    const struct CMUnitTest own[] = {
        cmocka_unit_test_teardown(test_a_refusing_adapter_gives_way_to_the_next, restore),
        cmocka_unit_test_teardown(test_a_hung_submit_is_an_error, restore),
        cmocka_unit_test_teardown(test_invalid_work_is_an_error, restore),
        cmocka_unit_test_teardown(test_a_smaller_buffer_may_follow_one_that_did_not_fit, restore),
        cmocka_unit_test_teardown(test_buffers_and_staging_memory_are_returned, restore),
    };
    const struct CMUnitTest of_webgpu[] = {
        cmocka_unit_test_teardown(test_no_room_for_a_write_is_an_error, restore),
        cmocka_unit_test_teardown(test_an_adopted_device_stays_the_programs, restore),
        cmocka_unit_test_teardown(test_a_lost_device_is_an_error, restore),
    };
    test_with(driver_for_own_devices);
    int failed = cmocka_run_group_tests_name("the build's driver", own, NULL, NULL);
    test_with(&webgpu_driver);
    failed += cmocka_run_group_tests_name("webgpu.h", own, NULL, NULL);
    driver_for_shared_devices = &webgpu_sharing;
    return failed + cmocka_run_group_tests(of_webgpu, NULL, NULL);
}

#else

int main(void) {
    print_message("skipped: these tests need Linux with glibc\n");
    return 0;
}

#endif
