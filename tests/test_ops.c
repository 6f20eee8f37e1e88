// The operations of gunnel/ops.h against plain C.
#include "support/gpu_rig.h"
#include "support/op_cases.h"
#include "support/profiles.h"

#include <stdlib.h>

static void report(void *user, const char *name, bool passed, double error, const char *detail) {
    (void)user, (void)error;
    if (!passed)
        print_error("%s: %s\n", name, detail);
}

static op_suite open_suite(const char *limits, gpu_class kind, bool shares_shaders) {
    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.limits = limits}, &error);
    assert_ok(device, error);
    op_suite s = {{.device = device, .caps = *gpu_capabilities(device), .report = report},
                  .shares_shaders = shares_shaders};
    s.suite.caps.kind = kind;
    return s;
}

static void close_suite(op_suite *s) {
    gnl_device_close(s->suite.device);
    assert_int_equal(s->suite.failures, 0);
}

static void run_cases(const char *limits, gpu_class kind, bool shares_shaders) {
    op_suite s = open_suite(limits, kind, shares_shaders);
    op_cases_all(&s);
    close_suite(&s);
}

static void gpu_kernels_within_default_limits(void **state) {
    (void)state;
    run_cases(default_profile.limits, GPU_DISCRETE, true);
}

// The lowered limit makes the larger launches fold, as those past 65,535 do.
static void cpu_kernels_with_constant_sizes_and_folded_launches(void **state) {
    (void)state;
    op_suite s = open_suite("maxComputeWorkgroupsPerDimension=128", GPU_CPU, false);
    op_cases_products(&s);
    op_cases_rows(&s);
    op_cases_attention(&s);
    close_suite(&s);
}

static void kernels_for_tensor_cores(void **state) {
    (void)state;
    op_suite s = open_suite(NULL, GPU_DISCRETE, true);
    s.tensor_cores = gpu_uses_tensor_cores(&s.suite.caps);
    if (s.tensor_cores) {
        op_cases_products_on_tensor_cores(&s, getenv("GUNNEL_FULL_TESTS"));
        op_cases_attention_on_tensor_cores(&s, getenv("GUNNEL_FULL_TESTS"));
    }
    close_suite(&s);
    if (!s.tensor_cores)
        skip();
}

static void other_devices(void **state) {
    (void)state;
    if (!getenv("GUNNEL_FULL_TESTS"))
        skip();
    run_cases(NULL, GPU_DISCRETE, false);
    run_cases(NULL, GPU_CPU, true);
    run_cases(compatibility_profile.limits, GPU_INTEGRATED, true);
}

// A gather and a kernel of rows, each with a workgroup or more for each of 70,000 rows.
static void more_than_65535_workgroups(void **state) {
    (void)state;
    enum { ROWS = 70000, WIDTH = 132 };
    op_suite s =
        open_suite("maxComputeInvocationsPerWorkgroup=8,maxComputeWorkgroupsPerDimension=65535", GPU_DISCRETE, true);
    check c = op_begin(&s);
    sample x = sample_random(&c, SHAPE(WIDTH, ROWS), AS_F32), expected = sample_blank(&c, SHAPE(1, ROWS));
    FOR_PLACES (p, x)
        expected.values[(p.at[1] + 1) % ROWS] += x.values[p.index];
    sample_expect(&c, gnl_row_sum(gnl_roll(x.tensor, (const int32_t[]){3, 1, 0, 0})), expected, CHECK_FLOAT_TOLERANCE);
    for (size_t i = 0; c.plan && i < c.plan->step_count; i++)
        assert_true(c.plan->steps[i].grid.groups_per_tile * c.plan->steps[i].grid.rows > 65535);
    check_end(&s.suite, &c, "many workgroups");
    close_suite(&s);
}

static void long_work_is_cut_up(void **state) {
    (void)state;
    gnl_graph graph = {.caps = {.pace = GPU_INTEGRATED, .max_threads = 256, .max_binding_bytes = 2048 * MIB}};
    gnl_tensor *x = graph_scratch(&graph, TENSOR_F32, SHAPE(1024, 1024, 128));
    gnl_tensor *filters = graph_scratch(&graph, TENSOR_F16, SHAPE(3, 3, 128, 128));
    assert_ok(gnl_conv(filters, x, (gnl_window){2, .padding = {1, 1}}), graph.error);
    assert_int_equal(graph.node_count, 8); // four bands of rows, and their copies
    assert_int_equal(graph.nodes[0]->shape[1], 256);
    graph_free(&graph);
}

#define assert_op_refused(call, part)                                                                                  \
    do {                                                                                                               \
        graph.error = (gnl_error){0};                                                                                  \
        assert_null(call);                                                                                             \
        assert_contains(graph.error.message, part);                                                                    \
    } while (0)

static void bad_arguments_are_named(void **state) {
    (void)state;
    gnl_graph graph = {.caps = {.max_threads = 256, .max_binding_bytes = 128 * MIB}}, other = graph;
    gnl_tensor *x = graph_scratch(&graph, TENSOR_F32, SHAPE(6, 5, 4, 3)), *y = gnl_transpose(x, 0, 1);
    gnl_tensor *ids = graph_scratch(&graph, TENSOR_I32, SHAPE(4));
    gnl_tensor *foreign = graph_scratch(&other, TENSOR_F32, SHAPE(6, 5, 4, 3));
    const uint32_t six[4] = {6}, huge[4] = {UINT32_MAX};
    assert_op_refused(gnl_batched_matmul(x, y), "rows of one length");
    assert_op_refused(gnl_batched_matmul(x, foreign), "two graphs");
    assert_op_refused(gnl_norm(ids, GNL_NORM_RMS, 0), "gnl_norm takes F32");
    assert_op_refused(gnl_norm(x, GNL_NORM_RMS, NAN), "epsilon");
    assert_op_refused(gnl_group_norm(x, 0, 0), "a group or more");
    assert_op_refused(gnl_conv(x, x, (gnl_window){0}), "1, 2 or 3 axes");
    assert_op_refused(gnl_conv(x, y, (gnl_window){.axes = 2}), "does not fit");
    assert_op_refused(gnl_conv_transposed(x, x, (gnl_window){.axes = 2}), "input channels");
    assert_op_refused(gnl_conv_depthwise(x, x, (gnl_window){.axes = 2}), "do not suit");
    assert_op_refused(gnl_pool(x, GNL_POOL_MAX, (gnl_window){.axes = 2}), "a window of 0");
    assert_op_refused(gnl_im2col(x, (gnl_window){3, {1, 1, 1}, .channels = 2}), "multiple");
    assert_op_refused(gnl_top_k(x, 7), "length of a row");
    assert_op_refused(gnl_softmax(x, (gnl_scores){1, .mask = y}), "a column for each key");
    assert_op_refused(gnl_attend(x, x, x, (gnl_scores){.scale = 1}), "multiple of 8");
    assert_op_refused(gnl_rotary(x, ids, (gnl_rotary_desc){.columns = 8, .base = 10}), "even number");
    assert_op_refused(gnl_pad(x, GNL_PAD_REFLECT, six, six), "shorter");
    assert_op_refused(gnl_pad(x, GNL_PAD_ZEROS, huge, huge), "2^32");
    assert_op_refused(gnl_concat(x, y, 0), "differ only");
    graph_free(&graph);
    graph_free(&other);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpu_kernels_within_default_limits),
        cmocka_unit_test(cpu_kernels_with_constant_sizes_and_folded_launches),
        cmocka_unit_test(kernels_for_tensor_cores),
        cmocka_unit_test(other_devices),
        cmocka_unit_test(more_than_65535_workgroups),
        cmocka_unit_test(long_work_is_cut_up),
        cmocka_unit_test(bad_arguments_are_named),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
