// A recurrent state through chat turns, retries, edits and cancelled replies: a session that has been through them
// must give the logits of one that starts from nothing.
#include "base/numbers.h"
#include "native/wait.h"
#include "session/session.h"
#include "support/temp_folder.h"
#include "support/testing.h"

#undef SHAPE
#include "support/gguf_writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 32, VOCABULARY = 64, CONTEXT = 256, HEADS = 2, CHANNELS = (2 + HEADS) * WIDTH, TAIL = 8 };

typedef struct rig {
    temp_folder folder;
    gnl_device *device;
    gnl_model *model;
    gnl_session *session, *fresh;
    int32_t tokens[CONTEXT];
    uint64_t seed;
} rig;

static void add(gguf_writer *file, const char *name, uint32_t columns, uint32_t rows, float middle, float spread) {
    float values[CHANNELS * WIDTH];
    uint64_t seed = file->tensor_count;
    for (size_t i = 0; i < (size_t)columns * rows; i++)
        values[i] = middle + spread * random_signed(&seed);
    gguf_add_tensor(file, name, "F32", SHAPE(columns, rows), values);
}

// A delta net that forgets slowly, and then attention.
static void save_model(const char *path) {
    static const struct {
        const char *name;
        uint32_t columns, rows;
    } tensors[] = {{"token_embd", WIDTH, VOCABULARY},       {"output_norm", WIDTH, 1},
                   {"blk.0.attn_qkv", WIDTH, CHANNELS},     {"blk.0.attn_gate", WIDTH, HEADS * WIDTH},
                   {"blk.0.ssm_alpha", WIDTH, HEADS},       {"blk.0.ssm_beta", WIDTH, HEADS},
                   {"blk.0.ssm_conv1d", 4, CHANNELS},       {"blk.0.ssm_norm", WIDTH, 1},
                   {"blk.0.ssm_out", HEADS * WIDTH, WIDTH}, {"blk.1.attn_q", WIDTH, 2 * WIDTH},
                   {"blk.1.attn_k", WIDTH, WIDTH},          {"blk.1.attn_v", WIDTH, WIDTH},
                   {"blk.1.attn_q_norm", WIDTH, 1},         {"blk.1.attn_k_norm", WIDTH, 1},
                   {"blk.1.attn_output", WIDTH, WIDTH},     {"blk.0.attn_norm", WIDTH, 1},
                   {"blk.1.attn_norm", WIDTH, 1},           {"blk.0.post_attention_norm", WIDTH, 1},
                   {"blk.1.post_attention_norm", WIDTH, 1}, {"blk.0.ffn_gate", WIDTH, WIDTH},
                   {"blk.1.ffn_gate", WIDTH, WIDTH},        {"blk.0.ffn_up", WIDTH, WIDTH},
                   {"blk.1.ffn_up", WIDTH, WIDTH},          {"blk.0.ffn_down", WIDTH, WIDTH},
                   {"blk.1.ffn_down", WIDTH, WIDTH}};
    static const struct {
        const char *key;
        uint32_t value;
    } settings[] = {{"block_count", 2},
                    {"embedding_length", WIDTH},
                    {"feed_forward_length", WIDTH},
                    {"attention.head_count", 1},
                    {"ssm.group_count", 1},
                    {"ssm.state_size", WIDTH},
                    {"ssm.time_step_rank", HEADS},
                    {"ssm.conv_kernel", 4},
                    {"ssm.inner_size", HEADS * WIDTH}};
    gguf_writer file = {0};
    char name[64];
    gguf_add_string(&file, "general.architecture", "qwen35");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        snprintf(name, sizeof name, "qwen35.%s", settings[i].key);
        gguf_add_u32(&file, name, settings[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        snprintf(name, sizeof name, "%s.weight", tensors[i].name);
        add(&file, name, tensors[i].columns, tensors[i].rows, tensors[i].rows == 1 ? 1 : 0, 0.3F);
    }
    add(&file, "blk.0.ssm_dt.bias", HEADS, 1, 0, 1);
    add(&file, "blk.0.ssm_a", HEADS, 1, -0.02F, 0.01F);
    gguf_save(&file, path);
    gguf_writer_free(&file);
}

static void scramble(rig *r, uint32_t first) {
    for (uint32_t i = first; i < CONTEXT; i++)
        r->tokens[i] = (r->tokens[i] + 1 + (int32_t)random_below(&r->seed, VOCABULARY - 1)) % VOCABULARY;
}

static int open_rig(void **state, bool gpu_kernels) {
    rig *r = *state = calloc(1, sizeof *r);
    assert_non_null(r);
    r->folder = temp_folder_create();
    const char *path = temp_path(&r->folder, "hybrid.gguf");
    save_model(path);
    gnl_error error;
    assert_ok(r->device = gnl_device_open(&(gnl_device_desc){0}, &error), error);
    assert_ok(r->model = gnl_model_load(r->device, &(gnl_model_desc){.path = path, .no_tokenizer = true}, &error),
              error);
    r->model->declared.caps.kind = gpu_kernels ? GPU_DISCRETE : GPU_CPU;
    const gnl_session_desc desc = {.context = CONTEXT, .batch = 24};
    assert_ok(r->session = gnl_session_create(r->model, &desc, &error), error);
    assert_ok(r->fresh = gnl_session_create(r->model, &desc, &error), error);
    scramble(r, 0);
    return 0;
}

static int open_for_cpu(void **state) {
    return open_rig(state, false);
}

static int open_for_gpu(void **state) {
    return open_rig(state, true);
}

static int close_rig(void **state) {
    rig *r = *state;
    gnl_session_free(r->session);
    gnl_session_free(r->fresh);
    gnl_model_free(r->model);
    gnl_device_close(r->device);
    temp_folder_remove(&r->folder);
    free(r);
    return 0;
}

// Takes `taken` tokens of a reply of up to `most`, and puts them after the prompt. Returns the tokens reused.
static uint32_t reply(rig *r, gnl_session *session, uint32_t length, uint32_t taken, uint32_t most) {
    gnl_error error;
    const gnl_sampling sampling = {.temperature = 2, .seed = length};
    const gnl_request request = {
        .prompt = r->tokens, .prompt_length = length, .max_tokens = most, .sampling = &sampling};
    assert_ok(gnl_session_start(session, &request, &error), error);
    for (uint32_t i = 0; i < taken; i++) {
        gnl_piece piece;
        assert_ok(gnl_session_next(session, &piece, &error), error);
        r->tokens[length + i] = most > 1 ? piece.token : r->tokens[length + i];
    }
    return gnl_session_describe(session).reused_tokens;
}

static void read_logits(const rig *r, const gnl_session *session, float *logits) {
    gnl_error error;
    gpu_range range = session->runner.logits;
    gpu_readback *readback = gpu_readback_create(r->device, range.bytes, &error);
    assert_ok(readback && gpu_submit(r->device, &(gpu_work){.readback = readback, .result = range}, &error) &&
                  wait_until_idle(r->device, &error),
              error);
    memcpy(logits, gpu_readback_data(r->device, readback), VOCABULARY * sizeof *logits);
    gpu_readback_free(r->device, readback);
}

// Checks the logits after a prompt, and returns the tokens that it reused.
static uint32_t check_prompt(rig *r, uint32_t length) {
    float got[VOCABULARY], expected[VOCABULARY];
    uint32_t reused = reply(r, r->session, length, 1, 1);
    gnl_session_truncate(r->fresh, 0);
    assert_int_equal(reply(r, r->fresh, length, 1, 1), 0);
    read_logits(r, r->session, got);
    read_logits(r, r->fresh, expected);
    for (size_t i = 0; i < VOCABULARY; i++)
        if (!(fabsf(got[i] - expected[i]) < 2e-3F))
            fail_msg("after %u tokens, %u of them reused, a logit is %g for %g", length, reused, got[i], expected[i]);
    return reused;
}

static void turns_retry_and_edit(void **state) {
    rig *r = *state;
    reply(r, r->session, 30, 6, 6);
    assert_int_equal(check_prompt(r, 50), 35); // the next turn goes on from the live state
    reply(r, r->session, 50, 5, 100);          // steps may have run past this reply's end
    scramble(r, 47);                           // and the template rewrites its start
    assert_int_equal(check_prompt(r, 80), 50 - TAIL);
    assert_int_equal(check_prompt(r, 80), 80 - TAIL); // retry
    scramble(r, 60);
    assert_int_equal(check_prompt(r, 75), 50 - TAIL); // edit of the last message
    scramble(r, 3);
    assert_int_equal(check_prompt(r, 20), 0);
}

static void steps_past_the_end_of_a_reply(void **state) {
    rig *r = *state;
    reply(r, r->session, 30, 4, 100);
    // With the queue drained, taking one more token also fills the queue again.
    gnl_error error;
    gnl_piece piece;
    assert_ok(wait_until_idle(r->device, &error) && gnl_session_next(r->session, &piece, &error), error);
    r->tokens[34] = piece.token;
    assert_true(r->session->computed > r->session->known);
    assert_int_equal(check_prompt(r, 50), 30 - TAIL);
}

static void prompts_that_share_a_long_start(void **state) {
    rig *r = *state;
    check_prompt(r, 100);
    scramble(r, 70);
    assert_int_equal(check_prompt(r, 100), 0);
    scramble(r, 70);
    assert_int_equal(check_prompt(r, 100), 70);
}

// As `gunnel bench -d` does: only the first run may compute the tokens before the cut.
static void a_cut_is_remembered(void **state) {
    rig *r = *state;
    for (uint32_t run = 0; run < 6; run++) {
        gnl_session_truncate(r->session, 37);
        assert_int_equal(run % 2 ? check_prompt(r, 38 + run / 2 * 20) : reply(r, r->session, 38, 4, 4), run ? 37 : 0);
    }
}

static void any_history(void **state) {
    rig *r = *state;
    uint32_t length = 20, reused = 0;
    for (int round = 0; round < 40; round++) {
        length = 1 + random_below(&r->seed, MIN(length + 30, 70));
        uint32_t choice = random_below(&r->seed, 5), taken = random_below(&r->seed, 4);
        gnl_error error;
        gnl_piece piece;
        bool ready;
        if (choice == 0)
            gnl_session_truncate(r->session, length);
        else if (choice == 1)
            scramble(r, length);
        else
            reply(r, r->session, length, taken, choice == 2 ? MAX(taken, 2) : 50);
        // Leaves the prompt partly computed.
        if (choice > 1 && taken == 0)
            assert_ok(session_poll(r->session, &piece, &ready, &error), error);
        length += random_below(&r->seed, 8);
        reused += check_prompt(r, length);
    }
    assert_true(reused > 200);
}

#define ON_BOTH(test)                                                                                                  \
    cmocka_unit_test_setup_teardown(test, open_for_cpu, close_rig),                                                    \
        cmocka_unit_test_setup_teardown(test, open_for_gpu, close_rig)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(turns_retry_and_edit), ON_BOTH(any_history),
        cmocka_unit_test_setup_teardown(steps_past_the_end_of_a_reply, open_for_gpu, close_rig),
        cmocka_unit_test_setup_teardown(prompts_that_share_a_long_start, open_for_cpu, close_rig),
        cmocka_unit_test_setup_teardown(a_cut_is_remembered, open_for_cpu, close_rig)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
