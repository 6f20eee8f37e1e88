// The tests are a small ggml program, which loads the plug-in through GGML_BACKEND_PATH.
#pragma once

#include "support/testing.h"

#include <ggml-alloc.h>
#include <ggml-backend.h>

typedef struct host {
    ggml_backend_t plugin, cpu;
    int plans;      // that the plug-in's trace has told of
    int dispatches; // of the last of them
} host;

struct ggml_context *new_context(void);
void fill_randomly(struct ggml_tensor *tensor, uint64_t *seed);
// Of two F32 tensors, which must not be all zeros.
double relative_error(const struct ggml_tensor *got, const struct ggml_tensor *expected);
void assert_close(const struct ggml_tensor *got, const struct ggml_tensor *expected, double tolerance);

void any_bytes_of_any_type_come_back(void **state);
void weights_sent_in_pieces_multiply_rightly(void **state);
void a_huge_buffer_takes_only_the_memory_that_is_used(void **state);
void tensors_that_were_never_announced_keep_their_bytes(void **state);
void every_gpu_is_offered_and_the_cpu_only_alone(void **state);
void free_memory_follows_the_buffers(void **state);
void random_graphs_match_the_cpu(void **state);
void a_chain_is_fused_and_its_plan_kept(void **state);
void plans_are_bounded_in_number(void **state);
void a_callback_sees_the_sources_of_its_node(void **state);
void an_operation_that_was_declined_fails_cleanly(void **state);
void tensor_cores_round_only_where_allowed(void **state);
