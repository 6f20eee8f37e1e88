// Layers with a sliding window keep a ring of keys. What a session reuses of them must never change its logits.
#include "base/numbers.h"
#include "check/check.h"
#include "engine/session.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"

enum { WINDOW = 4, SPARE = 8 * WINDOW, VOCABULARY = 64, CONTEXT = 160 };

static int set_up(void **state) {
    static model_rig rig;
    rig = model_rig_create((llama_desc){32, 2, 1, 16, 32, 2, CONTEXT, VOCABULARY, "F32", .gemma_window = WINDOW});
    model_rig_open(&rig, (gnl_device_desc){0}, GPU_KERNELS); // which run steps ahead of the reply
    *state = &rig;
    return 0;
}

static int tear_down(void **state) {
    model_rig_free(*state);
    return 0;
}

static gnl_session *open_session(const model_rig *rig, uint32_t context) {
    gnl_error error;
    gnl_session *session = gnl_session_create(rig->model, &(gnl_session_desc){.context = context}, &error);
    assert_ok(session, error);
    return session;
}

// Takes `taken` tokens of a reply of `most`, and adds them to `tokens`. Returns how many tokens were reused.
static uint32_t reply(gnl_session *session, test_tokens *tokens, uint32_t most, uint32_t taken) {
    gnl_error error;
    gnl_request request = {tokens->ids, tokens->count, most, &(gnl_sampling){.temperature = 5}, .ignore_end = true};
    assert_ok(gnl_session_start(session, &request, &error), error);
    for (gnl_piece piece; taken--; tokens->ids[tokens->count++] = piece.token)
        assert_ok(gnl_session_next(session, &piece, &error), error);
    return gnl_session_describe(session).reused_tokens;
}

// Compares the logits after `tokens` with those from an empty cache.
static uint32_t assert_same_logits(const model_rig *rig, gnl_session *session, gnl_session *fresh, test_tokens tokens) {
    test_tokens copy = tokens;
    gnl_session_truncate(fresh, 0);
    reply(fresh, &copy, 1, 1);
    uint32_t reused = reply(session, &tokens, 1, 1);
    check got = check_begin(&(check_suite){.device = rig->device}), expected = got;
    check_compare(&got, check_download(&got, session->engine->scheduler->runner.logits),
                  check_download(&expected, fresh->engine->scheduler->runner.logits), VOCABULARY, 2e-3);
    if (!check_is_fine(&got) || !check_is_fine(&expected))
        fail_msg("with %u of %zu tokens reused, %s", reused, tokens.count - 1, got.graph.error.message);
    graph_free(&got.graph);
    graph_free(&expected.graph);
    return reused;
}

static void a_ring_does_not_grow_with_the_context(void **state) {
    gnl_session *small = open_session(*state, 80), *large = open_session(*state, 160);
    uint64_t one_layer = 80 * 2 * 16 * sizeof(uint16_t);
    assert_int_equal(gnl_session_describe(large).cache_bytes - gnl_session_describe(small).cache_bytes, one_layer);
    gnl_session_free(small);
    gnl_session_free(large);
}

static void a_prefix_is_reused_as_far_back_as_the_ring_holds_it(void **state) {
    gnl_session *session = open_session(*state, 0), *fresh = open_session(*state, 0);
    test_tokens tokens = random_tokens(*state, 1, 100);
    assert_int_equal(assert_same_logits(*state, session, fresh, tokens), 0);
    tokens.count = 100 - SPARE + 1;
    assert_int_equal(assert_same_logits(*state, session, fresh, tokens), 100 - SPARE);
    // A second step back is measured from the furthest position, whose key is still in the ring.
    tokens.count -= 3;
    assert_int_equal(assert_same_logits(*state, session, fresh, tokens), 0);
    tokens.count -= 3;
    assert_int_equal(assert_same_logits(*state, session, fresh, tokens), tokens.count - 1);
    gnl_session_free(session);
    gnl_session_free(fresh);
}

static void random_edits_and_abandoned_replies(void **state) {
    gnl_session *session = open_session(*state, 0), *fresh = open_session(*state, 0);
    uint64_t seed = 2;
    test_tokens tokens = random_tokens(*state, seed, 50);
    unsigned resumed = 0, restarted = 0;
    for (int round = 0; round < 30; round++) {
        reply(session, &tokens, 30, 1 + random_below(&seed, 20));
        tokens.count -= MIN(SPARE - 8 + random_below(&seed, 14), tokens.count - 2);
        tokens.ids[tokens.count - 1] ^= 1;
        *(assert_same_logits(*state, session, fresh, tokens) ? &resumed : &restarted) += 1;
        for (size_t length = 60 + random_below(&seed, 60); tokens.count < length;)
            tokens.ids[tokens.count++] = (int32_t)random_below(&seed, VOCABULARY);
    }
    assert_true(resumed >= 5 && restarted >= 5);
    gnl_session_free(session);
    gnl_session_free(fresh);
}

static bool keep_logits(void *user, size_t first, size_t rows, const float *logits) {
    memcpy((float *)user + first * VOCABULARY, logits, rows * VOCABULARY * sizeof *logits);
    return true;
}

// The CPU kernels are compared with transformers elsewhere. This ring is long enough for attention to be split.
static void gpu_kernels_agree_with_cpu_kernels(void **state) {
    (void)state;
    static float expected[PLAN_TEST_TOKENS * VOCABULARY];
    model_rig rig = model_rig_create((llama_desc){64, 2, 1, 32, 64, 2, 600, VOCABULARY, "Q8_0", .gemma_window = 58});
    model_rig_open(&rig, (gnl_device_desc){0}, CPU_KERNELS);
    test_tokens tokens = random_tokens(&rig, 3, PLAN_TEST_TOKENS);
    gnl_session *session = open_session(&rig, 0);
    gnl_error error;
    assert_ok(gnl_session_logits(session, tokens.ids, tokens.count, keep_logits, expected, &error), error);
    gnl_session_free(session);
    model_use_kernels(rig.model, GPU_KERNELS);
    assert_plans_right(&rig, &tokens, expected);
    model_rig_free(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_does_not_grow_with_the_context),
        cmocka_unit_test(a_prefix_is_reused_as_far_back_as_the_ring_holds_it),
        cmocka_unit_test(random_edits_and_abandoned_replies),
        cmocka_unit_test(gpu_kernels_agree_with_cpu_kernels),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
