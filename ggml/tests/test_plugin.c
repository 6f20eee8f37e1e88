#define _POSIX_C_SOURCE 200809L

#include "host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct ggml_context *new_context(void) {
    return ggml_init((struct ggml_init_params){.mem_size = 4 << 20, .no_alloc = true});
}

void fill_randomly(struct ggml_tensor *tensor, uint64_t *seed) {
    float *values = test_malloc(ggml_nbytes(tensor));
    for (int64_t i = 0; i < ggml_nelements(tensor); i++)
        values[i] = random_signed(seed);
    ggml_backend_tensor_set(tensor, values, 0, ggml_nbytes(tensor));
    test_free(values);
}

double relative_error(const struct ggml_tensor *got, const struct ggml_tensor *expected) {
    size_t bytes = ggml_nbytes(expected), count = bytes / sizeof(float);
    float *values = test_malloc(2 * bytes);
    ggml_backend_tensor_get(got, values, 0, bytes);
    ggml_backend_tensor_get(expected, values + count, 0, bytes);
    double error = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(values[i] - values[count + i], 2);
        size += pow(values[count + i], 2);
    }
    test_free(values);
    return sqrt(error / size);
}

void assert_close(const struct ggml_tensor *got, const struct ggml_tensor *expected, double tolerance) {
    double error = relative_error(got, expected);
    if (!(error <= tolerance))
        fail_msg("%s '%s' is off by %g", ggml_op_desc(got), got->name, error);
}

static void read_trace(enum ggml_log_level level, const char *line, void *user) {
    host *h = user;
    const char *count = strstr(line, " nodes as ");
    if (count) {
        h->plans++;
        h->dispatches = (int)strtol(count + strlen(" nodes as "), NULL, 10);
    } else if (level == GGML_LOG_LEVEL_ERROR) {
        fputs(line, stderr);
    }
}

static int load(void **state) {
    static host h;
    setenv("GUNNEL_TRACE", "1", 1);
    ggml_log_set(read_trace, &h);
    ggml_backend_load_all();
    h.plugin = ggml_backend_init_by_name("gunnel0", NULL);
    h.cpu = ggml_backend_init_by_name("CPU", NULL);
    *state = &h;
    if (!h.plugin || !h.cpu)
        return 1;
    // Its threads spin, which starves a software GPU.
    ggml_backend_reg_t cpu = ggml_backend_reg_by_name("CPU");
    ggml_backend_set_n_threads_t set_threads = NULL;
    *(void **)&set_threads = ggml_backend_reg_get_proc_address(cpu, "ggml_backend_set_n_threads");
    set_threads(h.cpu, 1);
    return 0;
}

static int unload(void **state) {
    host *h = *state;
    ggml_backend_free(h->plugin);
    ggml_backend_free(h->cpu);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_of_any_type_come_back),
        cmocka_unit_test(weights_sent_in_pieces_multiply_rightly),
        cmocka_unit_test(a_huge_buffer_takes_only_the_memory_that_is_used),
        cmocka_unit_test(tensors_that_were_never_announced_keep_their_bytes),
        cmocka_unit_test(every_gpu_is_offered_and_the_cpu_only_alone),
        cmocka_unit_test(free_memory_follows_the_buffers),
        cmocka_unit_test(random_graphs_match_the_cpu),
        cmocka_unit_test(a_chain_is_fused_and_its_plan_kept),
        cmocka_unit_test(plans_are_bounded_in_number),
        cmocka_unit_test(a_callback_sees_the_sources_of_its_node),
        cmocka_unit_test(an_operation_that_was_declined_fails_cleanly),
        cmocka_unit_test(tensor_cores_round_only_where_allowed),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
