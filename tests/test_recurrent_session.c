// A recurrent state through chat turns, retries, edits and cancelled replies: a session that has been through them
// must give the logits of one that starts from nothing.
#include "base/numbers.h"
#include "engine/session.h"
#include "native/wait.h"
#include "support/temp_folder.h"
#include "support/testing.h"
#include "support/tiny_hybrid.h"

#include <math.h>
#include <stdlib.h>

enum { VOCABULARY = HYBRID_VOCABULARY, CONTEXT = 256, TAIL = 8 };

typedef struct rig {
    temp_folder folder;
    gnl_device *device;
    gnl_model *model;
    gnl_session *session, *fresh;
    int32_t tokens[CONTEXT];
    uint64_t seed;
} rig;

static void scramble(rig *r, uint32_t first) {
    for (uint32_t i = first; i < CONTEXT; i++)
        r->tokens[i] = (r->tokens[i] + 1 + (int32_t)random_below(&r->seed, VOCABULARY - 1)) % VOCABULARY;
}

static int open_rig(void **state, bool gpu_kernels) {
    rig *r = *state = calloc(1, sizeof *r);
    assert_non_null(r);
    r->folder = temp_folder_create();
    const char *path = temp_path(&r->folder, "hybrid.gguf");
    tiny_hybrid_save(path);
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
    gpu_range range = session->engine->scheduler->runner.logits;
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
    const sequence *running = r->session->reply->choices->sequence;
    assert_true(running->queued > running->taken);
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
        uint32_t move = random_below(&r->seed, 5), taken = random_below(&r->seed, 4);
        gnl_error error;
        gnl_piece piece;
        bool ready;
        if (move == 0)
            gnl_session_truncate(r->session, length);
        else if (move == 1)
            scramble(r, length);
        else
            reply(r, r->session, length, taken, move == 2 ? MAX(taken, 2) : 50);
        // Leaves the prompt partly computed.
        if (move > 1 && taken == 0)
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
