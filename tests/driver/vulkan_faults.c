// The wgpu crate's driver when Vulkan itself fails. The program is linked with --wrap=dlsym, which puts these functions
// between wgpu and the Vulkan loader.
#include "base/numbers.h"
#include "gpu/driver.h"
#include "platform/platform.h"
#include "support/gpu_rig.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <vulkan/vulkan_core.h>

#define LAVAPIPE "llvmpipe@vulkan"

static struct {
    VkResult submit, progress, allocate; // what these calls return, unless VK_SUCCESS
    atomic_bool hung;
    uint64_t budget; // not 0: it is a discrete GPU with this one
} pretend;
static atomic_int open_devices;

static struct {
    PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr;
    PFN_vkGetDeviceProcAddr vkGetDeviceProcAddr;
    PFN_vkCreateDevice vkCreateDevice;
    PFN_vkDestroyDevice vkDestroyDevice;
    PFN_vkAllocateMemory vkAllocateMemory;
    PFN_vkQueueSubmit vkQueueSubmit;
    PFN_vkQueueWaitIdle vkQueueWaitIdle;
    PFN_vkGetSemaphoreCounterValue vkGetSemaphoreCounterValue;
    PFN_vkGetPhysicalDeviceProperties vkGetPhysicalDeviceProperties;
    PFN_vkGetPhysicalDeviceMemoryProperties2 vkGetPhysicalDeviceMemoryProperties2;
} real;

static VkResult create_device(VkPhysicalDevice card, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *memory, VkDevice *device) {
    open_devices++;
    return real.vkCreateDevice(card, info, memory, device);
}

static void destroy_device(VkDevice device, const VkAllocationCallbacks *memory) {
    real.vkDestroyDevice(device, memory);
    open_devices--;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *host,
                         VkDeviceMemory *memory) {
    return pretend.allocate ? pretend.allocate : real.vkAllocateMemory(device, info, host, memory);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence) {
    return pretend.submit ? pretend.submit : real.vkQueueSubmit(queue, count, submits, fence);
}

static VkResult wait_idle(VkQueue queue) {
    while (pretend.hung)
        platform_sleep(1e-3);
    VkResult result = real.vkQueueWaitIdle(queue);
    return pretend.submit == VK_ERROR_DEVICE_LOST || pretend.progress ? VK_ERROR_DEVICE_LOST : result;
}

static VkResult read_progress(VkDevice device, VkSemaphore semaphore, uint64_t *value) {
    *value = 0;
    return pretend.progress || pretend.hung ? pretend.progress
                                            : real.vkGetSemaphoreCounterValue(device, semaphore, value);
}

static void describe(VkPhysicalDevice card, VkPhysicalDeviceProperties *properties) {
    real.vkGetPhysicalDeviceProperties(card, properties);
    if (pretend.budget)
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void describe_memory(VkPhysicalDevice card, VkPhysicalDeviceMemoryProperties2 *properties) {
    real.vkGetPhysicalDeviceMemoryProperties2(card, properties);
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget = properties->pNext;
    if (pretend.budget && budget)
        budget->heapBudget[0] = pretend.budget;
}

static PFN_vkVoidFunction stand_in_for(const char *name, PFN_vkVoidFunction found);

static PFN_vkVoidFunction find_in_instance(VkInstance instance, const char *name) {
    return stand_in_for(name, real.vkGetInstanceProcAddr(instance, name));
}

static PFN_vkVoidFunction find_in_device(VkDevice device, const char *name) {
    return stand_in_for(name, real.vkGetDeviceProcAddr(device, name));
}

#define STAND_IN(function, own)                                                                                        \
    if (found && strcmp(name, #function) == 0) {                                                                       \
        real.function = (PFN_##function)found;                                                                         \
        return (PFN_vkVoidFunction)(own);                                                                              \
    }

static PFN_vkVoidFunction stand_in_for(const char *name, PFN_vkVoidFunction found) {
    STAND_IN(vkGetInstanceProcAddr, find_in_instance)
    STAND_IN(vkGetDeviceProcAddr, find_in_device)
    STAND_IN(vkCreateDevice, create_device)
    STAND_IN(vkDestroyDevice, destroy_device)
    STAND_IN(vkAllocateMemory, allocate)
    STAND_IN(vkQueueSubmit, submit)
    STAND_IN(vkQueueWaitIdle, wait_idle)
    STAND_IN(vkGetSemaphoreCounterValue, read_progress)
    STAND_IN(vkGetPhysicalDeviceProperties, describe)
    STAND_IN(vkGetPhysicalDeviceMemoryProperties2, describe_memory)
    return found;
}

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage)
PFN_vkVoidFunction __real_dlsym(void *library, const char *name);

PFN_vkVoidFunction __wrap_dlsym(void *library, const char *name) {
    return stand_in_for(name, __real_dlsym(library, name));
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)

// ---- Tests ----

static int restore(void **state) {
    (void)state;
    pretend.submit = pretend.progress = pretend.allocate = VK_SUCCESS;
    pretend.hung = false;
    pretend.budget = 0;
    return 0;
}

static void open_working(gpu_rig *rig) {
    rig_need(LAVAPIPE);
    rig_open(rig, (gnl_device_desc){.spec = LAVAPIPE});
    rig_assert_computes(rig);
    assert_int_equal(open_devices, 1);
}

static void a_failed_submit_is_an_error_and_no_leak(void **state) {
    const struct {
        VkResult result;
        gnl_status status;
        const char *part;
    } cases[] = {{VK_ERROR_DEVICE_LOST, GNL_ERROR_DEVICE, "lost"},
                 {VK_ERROR_OUT_OF_DEVICE_MEMORY, GNL_ERROR_MEMORY, "ran out of memory"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gpu_rig rig;
        open_working(&rig);
        gnl_error error;
        gpu_work work = rig_work(&rig);
        pretend.submit = cases[i].result;
        assert_refused(gpu_submit(rig.device, &work, &error), error, cases[i].status, cases[i].part);
        assert_refused(gpu_poll(rig.device, &error), error, cases[i].status, cases[i].part);
        rig_close(&rig);
        assert_int_equal(open_devices, 0);
        restore(state);
    }
}

static void no_room_for_a_write_is_an_error_and_no_leak(void **state) {
    (void)state;
    gpu_rig rig;
    open_working(&rig);
    gnl_error error;
    gpu_range range = {gpu_buffer_create(rig.device, 80 * MIB, &error), 0, 80 * MIB};
    assert_ok(range.buffer, error);
    pretend.allocate = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    assert_refused(gpu_buffer_create(rig.device, range.bytes, &error), error, GNL_ERROR_MEMORY, "no room for 80 MiB");
    rig_assert_computes(&rig);
    void *data = calloc(1, range.bytes);
    assert_refused(gpu_write(rig.device, range, data, &error), error, GNL_ERROR_MEMORY, "ran out of memory");
    free(data);
    assert_refused(gpu_poll(rig.device, &error), error, GNL_ERROR_MEMORY, "ran out of memory");
    gpu_buffer_free(rig.device, range.buffer);
    rig_close(&rig);
    assert_int_equal(open_devices, 0);
}

static void a_loss_with_work_in_flight_is_an_error_and_no_leak(void **state) {
    (void)state;
    gpu_rig rig;
    open_working(&rig);
    gnl_error error;
    gpu_work work = rig_work(&rig);
    assert_ok(gpu_submit(rig.device, &work, &error), error);
    pretend.progress = VK_ERROR_DEVICE_LOST;
    assert_refused(rig_wait(&rig, &error), error, GNL_ERROR_DEVICE, "lost");
    assert_null(gpu_readback_data(rig.device, rig.readback));
    rig_close(&rig);
    assert_int_equal(open_devices, 0);
}

static void a_hung_device_closes_at_once_and_is_freed_when_it_ends(void **state) {
    (void)state;
    rig_need(LAVAPIPE);
    gpu_rig rig;
    rig_open(&rig, (gnl_device_desc){.spec = LAVAPIPE, .timeout_seconds = 0.01});
    gnl_error error;
    gpu_work work = rig_work(&rig);
    pretend.hung = true;
    assert_ok(gpu_submit(rig.device, &work, &error), error);
    assert_refused(rig_wait(&rig, &error), error, GNL_ERROR_DEVICE, "hung");
    rig_close(&rig);
    assert_int_equal(open_devices, 1);
    pretend.hung = false;
    for (double start = platform_seconds(); open_devices > 0 && platform_seconds() - start < 60;)
        platform_sleep(1e-3);
    assert_int_equal(open_devices, 0);
}

// lavapipe would grant each of these, as a card's driver does by spilling to system memory.
static void buffers_keep_to_the_budget_as_it_changes(void **state) {
    (void)state;
    pretend.budget = 128 * MIB;
    gpu_rig rig;
    open_working(&rig);
    assert_int_equal(gnl_device_describe(rig.device)->features.memory_bytes, 120 * MIB);
    gnl_error error;
    assert_refused(gpu_buffer_create(rig.device, 121 * MIB, &error), error, GNL_ERROR_MEMORY, "no room for 121 MiB");
    gpu_buffer *first = gpu_buffer_create(rig.device, 40 * MIB, &error);
    assert_ok(first, error);
    pretend.budget = 64 * MIB; // another program took half
    assert_refused(gpu_buffer_create(rig.device, 40 * MIB, &error), error, GNL_ERROR_MEMORY, "no room for 40 MiB");
    pretend.budget = 128 * MIB;
    gpu_buffer *second = gpu_buffer_create(rig.device, 40 * MIB, &error);
    assert_ok(second, error);
    gpu_buffer_free(rig.device, first);
    gpu_buffer_free(rig.device, second);
    rig_assert_computes(&rig);
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_failed_submit_is_an_error_and_no_leak, restore),
        cmocka_unit_test_teardown(no_room_for_a_write_is_an_error_and_no_leak, restore),
        cmocka_unit_test_teardown(a_loss_with_work_in_flight_is_an_error_and_no_leak, restore),
        cmocka_unit_test_teardown(a_hung_device_closes_at_once_and_is_freed_when_it_ends, restore),
        cmocka_unit_test_teardown(buffers_keep_to_the_budget_as_it_changes, restore),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
