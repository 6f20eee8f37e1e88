// What plans cost, how they are submitted, and tensors larger than a binding.
#include "base/numbers.h"
#include "check/check.h"
#include "engine/session.h"
#include "gpu/native/device.h"
#include "native/wait.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"

#include <math.h>

typedef struct plan_size {
    size_t dispatches;
    uint64_t work_bytes;
} plan_size;

static plan_size size_of_step(uint32_t layers, uint32_t tokens) {
    llama_desc desc = tiny_llama_desc;
    desc.layers = layers;
    model_rig rig = model_rig_create(desc);
    model_rig_open(&rig, (gnl_device_desc){0}, GPU_KERNELS);
    gnl_error error;
    const step_entry entry = {.tokens = (const int32_t[64]){0}, .count = tokens};
    gnl_session *session = gnl_session_create(rig.model, NULL, &error);
    assert_ok(session && runner_queue_chunk(session_lend_runner(session), &entry, &error), error);
    plan_size size = {session->engine->scheduler->runner.queue.count, gnl_session_describe(session).work_bytes};
    gnl_session_free(session);
    model_rig_free(&rig);
    return size;
}

static void a_layer_takes_few_dispatches_and_no_memory(void **state) {
    (void)state;
    for (uint32_t tokens = 1; tokens <= 64; tokens *= 64) {
        plan_size fewer = size_of_step(4, tokens), more = size_of_step(10, tokens);
        size_t per_layer = (more.dispatches - fewer.dispatches) / 6;
        print_message("%u tokens: %zu dispatches a layer\n", tokens, per_layer);
        assert_uint_in_range(per_layer, 1, tokens == 1 ? 5 : 6);
        assert_true(more.work_bytes <= fewer.work_bytes * 5 / 4);
    }
}

static check_suite open_suite(const char *limits) {
    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.limits = limits}, &error);
    assert_ok(device, error);
    return (check_suite){.device = device, .caps = *gpu_capabilities(device)};
}

static void close_suite(check_suite *suite, check *c) {
    assert_ok(check_is_fine(c), c->graph.error);
    check_end(suite, c, "test");
    gnl_device_close(suite->device);
}

// The copy could join the kernel of `first`, but must wait for the one that fills `second`.
static void a_write_over_a_later_result_waits_for_it(void **state) {
    (void)state;
    check_suite suite = open_suite(NULL);
    check c = check_begin(&suite);
    gnl_tensor *first = gnl_scale(check_floats(&c, (const float[]){1, 2}, SHAPE(2)), 10);
    gnl_tensor *second = gnl_scale(check_floats(&c, (const float[]){1, 2, 3}, SHAPE(3)), -1);
    gnl_copy(gnl_slice(second, 0, 0, 2), first);
    check_result(&c, second, (const float[]){10, 20, -3}, 0);
    close_suite(&suite, &c);
}

static void long_work_is_cut_up_and_paced(void **state) {
    (void)state;
    enum { STEPS = 300 };
    check_suite suite = open_suite(NULL);
    check c = check_begin(&suite);
    gnl_error *error = &c.graph.error;
    gnl_tensor *total = check_floats(&c, NULL, SHAPE(1));
    gnl_copy(total, gnl_add(total, check_floats(&c, (const float[]){1}, SHAPE(1))));
    assert_ok(c.plan = plan_create(c.device, &c.graph, error), *error);
    c.plan->steps[c.plan->step_count - 1].cost = 1e12; // a second of a fast GPU
    replay queue = {0};
    for (int i = 0; i < STEPS; i++)
        assert_ok(replay_add(&queue, c.plan, 1, error), *error);
    uint64_t before = c.device->submitted;
    while (!replay_is_submitted(&queue)) {
        assert_ok(wait_for_room(c.device, error) && replay_advance(&queue, c.device, error), *error);
        assert_true(gpu_in_flight(c.device) <= 3);
    }
    assert_true(c.device->submitted - before >= STEPS);
    replay_free(&queue);
    check_compare(&c, check_download(&c, total->memory), (const float[]){STEPS}, 1, 0);
    close_suite(&suite, &c);
}

enum { LARGE = 40 * 1000 * 1000 };

static void assert_large_result(check *c, const gnl_tensor *result, const float *a, const float *b, int operation) {
    enum { CHUNK = LARGE / 8 };
    for (size_t first = 0; first < LARGE; first += CHUNK) {
        check entry = check_begin(&(check_suite){.device = c->device});
        gpu_range range = {result->memory.buffer, first * sizeof *a, CHUNK * sizeof *a};
        const float *got = check_download(&entry, range);
        assert_ok(got, entry.graph.error);
        for (size_t i = first; i < first + CHUNK; i++) {
            float exact[] = {a[i] * 3, a[i] + b[i], a[i] * b[i]};
            float expected = operation < 3 ? exact[operation] : a[i] / (1 + expf(-a[i]));
            if (!(fabsf(got[i - first] - expected) <= 1e-5F))
                fail_msg("operation %d: value %zu is %g, not %g", operation, i, got[i - first], expected);
        }
        graph_free(&entry.graph);
    }
}

// Each tensor is past the binding limit, and each half of one takes more than 65,535 workgroups of 64 threads.
static void elementwise_ops_on_40_million_values(void **state) {
    (void)state;
    check_suite suite = open_suite("maxStorageBufferBindingSize=128MiB,maxComputeWorkgroupsPerDimension=65535,"
                                   "maxComputeInvocationsPerWorkgroup=64");
    check inputs = check_begin(&suite);
    const float *a = check_random(&inputs, LARGE + 1, 4), *b = a + 1;
    gpu_range a_memory = check_memory(&inputs, a, LARGE * sizeof *a);
    gpu_range b_memory = check_memory(&inputs, b, LARGE * sizeof *b);
    for (int operation = 0; operation < 4; operation++) {
        check c = check_begin(&suite);
        gnl_tensor *x = graph_external(&c.graph, TENSOR_F32, SHAPE(LARGE), a_memory);
        gnl_tensor *y = graph_external(&c.graph, TENSOR_F32, SHAPE(LARGE), b_memory);
        gnl_tensor *result = NULL;
        if (operation == 1 || operation == 2)
            result = (operation == 1 ? gnl_add : gnl_mul)(x, y);
        else
            result = operation == 0 ? gnl_scale(x, 3) : gnl_silu(x);
        result = gnl_copy(check_floats(&c, NULL, SHAPE(LARGE)), result);
        check_run(&c, 1);
        assert_ok(check_is_fine(&c), c.graph.error);
        assert_true(c.plan->steps[0].grid.groups_per_tile > 65535);
        assert_large_result(&c, result, a, b, operation);
        check_end(&suite, &c, "large");
    }
    close_suite(&suite, &inputs);
}

// 40 KiB holds one head of a layer's cache, and less than any feed-forward matrix or the embedding.
static void split_weights_and_caches_give_the_same_logits(void **state) {
    (void)state;
    llama_desc desc = tiny_llama_desc;
    desc.hidden = 608;
    desc.vocabulary = 701;
    desc.layers = 1;
    model_rig rig = model_rig_create(desc);
    test_tokens tokens = random_tokens(&rig, 2, PLAN_TEST_TOKENS);
    const float *expected = tiny_llama_logits(&rig.weights, tokens.ids, tokens.count);
    for (kernel_choice kernels = GPU_KERNELS; kernels <= CPU_KERNELS; kernels++) {
        const char *limits = "maxStorageBufferBindingSize=40KiB,maxBufferSize=100KiB,maxStorageBuffersPerShaderStage=8";
        model_rig_open(&rig, (gnl_device_desc){.limits = limits}, kernels);
        assert_true(rig.model->buffers.count > 1);
        assert_plans_right(&rig, &tokens, expected);
        model_rig_close(&rig);
    }
    model_rig_free(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layer_takes_few_dispatches_and_no_memory),
        cmocka_unit_test(a_write_over_a_later_result_waits_for_it),
        cmocka_unit_test(long_work_is_cut_up_and_paced),
        cmocka_unit_test(elementwise_ops_on_40_million_values),
        cmocka_unit_test(split_weights_and_caches_give_the_same_logits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
