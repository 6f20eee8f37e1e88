// Sessions, through the public API. Each test runs with steps queued ahead, as on a GPU.
#include "base/numbers.h"
#include "engine/session.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"

enum { CONTEXT = 96, REPLY = 24 };

typedef struct reply {
    int32_t tokens[CONTEXT];
    size_t count;
    char text[CONTEXT * 16];
    size_t length;
    gnl_finish finish;
} reply;

static const gnl_sampling greedy = {0}, lively = {.temperature = 1.5F, .seed = 7};

static int set_up(void **state) {
    static model_rig rig;
    rig = model_rig_create(tiny_llama_desc);
    // Without 8-bit rounding, so that prefill and decoding pick the same tokens.
    model_rig_open(&rig, (gnl_device_desc){.limits = "packed_4x8_integer_dot_product=0"}, GPU_KERNELS);
    *state = &rig;
    return 0;
}

static int tear_down(void **state) {
    model_rig_free(*state);
    return 0;
}

static gnl_session *open_session(gnl_model *model) {
    gnl_error error;
    gnl_session *session = gnl_session_create(model, &(gnl_session_desc){.context = CONTEXT, .batch = 8}, &error);
    assert_ok(session, error);
    return session;
}

static gnl_request request_for(const test_tokens *prompt, const gnl_sampling *sampling) {
    return (gnl_request){prompt->ids, prompt->count, REPLY, sampling, .ignore_end = true};
}

static void start(gnl_session *session, gnl_request request) {
    gnl_error error;
    assert_ok(gnl_session_start(session, &request, &error), error);
}

static void read_piece(gnl_session *session, reply *r) {
    gnl_error error;
    gnl_piece piece;
    assert_ok(gnl_session_next(session, &piece, &error), error);
    if (piece.token >= 0)
        r->tokens[r->count++] = piece.token;
    memcpy(r->text + r->length, piece.text, piece.length);
    r->length += piece.length;
    r->finish = piece.finish;
}

static reply generate(gnl_session *session, gnl_request request) {
    reply r = {0};
    start(session, request);
    while (!r.finish)
        read_piece(session, &r);
    return r;
}

static reply generate_afresh(gnl_model *model, gnl_request request) {
    gnl_session *session = open_session(model);
    reply r = generate(session, request);
    gnl_session_free(session);
    return r;
}

static bool same_reply(reply a, reply b) {
    return a.count == b.count && a.finish == b.finish && memcmp(a.tokens, b.tokens, sizeof a.tokens) == 0 &&
           span_equal((span){a.text, a.length}, (span){b.text, b.length});
}

static test_tokens followed_by(test_tokens prompt, const reply *r, size_t count) {
    memcpy(prompt.ids + prompt.count, r->tokens, count * sizeof *r->tokens);
    prompt.count += count;
    return prompt;
}

static void a_greedy_reply_follows_the_reference(void **state) {
    model_rig *rig = *state;
    test_tokens prompt = random_tokens(rig, 1, 19);
    reply r = generate_afresh(rig->model, request_for(&prompt, &greedy));
    assert_int_equal(r.count, REPLY);
    assert_int_equal(r.finish, GNL_FINISH_LENGTH);
    test_tokens all = followed_by(prompt, &r, r.count);
    size_t vocabulary = rig->weights.desc.vocabulary;
    const float *logits = tiny_llama_logits(&rig->weights, all.ids, all.count) + (prompt.count - 1) * vocabulary;
    for (size_t i = 0; i < r.count; i++, logits += vocabulary)
        for (size_t token = 0; token < vocabulary; token++)
            assert_true(logits[token] <= logits[r.tokens[i]] + 0.01F);
}

static void a_reused_prefix_gives_the_same_reply(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    test_tokens prompt = random_tokens(rig, 2, 19);
    reply first = generate(session, request_for(&prompt, &lively));
    assert_true(same_reply(first, generate(session, request_for(&prompt, &lively))));
    assert_int_equal(gnl_session_describe(session).reused_tokens, prompt.count - 1);

    test_tokens longer = followed_by(prompt, &first, first.count);
    longer.count += 3;
    gnl_request request = request_for(&longer, &lively);
    assert_true(same_reply(generate(session, request), generate_afresh(rig->model, request)));
    assert_int_equal(gnl_session_describe(session).reused_tokens, prompt.count + REPLY - 1);

    longer.ids[5] ^= 1;
    assert_true(same_reply(generate(session, request), generate_afresh(rig->model, request)));
    assert_int_equal(gnl_session_describe(session).reused_tokens, 5);
    gnl_session_free(session);
}

static void truncating_forgets_and_ends_the_reply(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    test_tokens prompt = random_tokens(rig, 3, 19);
    gnl_request request = request_for(&prompt, &lively);
    reply expected = generate(session, request);
    static const uint32_t kept[][2] = {{7, 7}, {0, 0}, {1000, 18}};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        start(session, request);
        read_piece(session, &(reply){0});
        gnl_session_truncate(session, kept[i][0]);
        gnl_error error;
        assert_refused(gnl_session_next(session, &(gnl_piece){0}, &error), error, GNL_ERROR_ARGUMENT, "no reply");
        assert_true(same_reply(generate(session, request), expected));
        assert_int_equal(gnl_session_describe(session).reused_tokens, kept[i][1]);
    }
    gnl_session_free(session);
}

static bool count_down(void *user) {
    return (*(int *)user)-- <= 0;
}

// Steps of the reply that was given up are still running when the next one starts.
static void restarting_after_a_cancel_at_any_point(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    test_tokens prompt = random_tokens(rig, 4, 40);
    reply expected = generate(session, request_for(&prompt, &lively));
    for (int round = 0; round < 12; round++) {
        int polls = round / 2;
        test_tokens other = prompt;
        other.ids[round * 3] ^= 1;
        gnl_request request = request_for(round % 4 ? &other : &prompt, &greedy);
        if (round % 2) {
            request.cancelled = count_down;
            request.user = &polls;
            assert_int_equal(generate(session, request).finish, GNL_FINISH_CANCELLED);
        } else {
            start(session, request);
            for (int i = 0; i < polls; i++)
                read_piece(session, &(reply){0});
        }
        assert_true(same_reply(generate(session, request_for(&prompt, &lively)), expected));
    }
    start(session, request_for(&prompt, &lively));
    read_piece(session, &(reply){0});
    gnl_session_free(session);
}

// Plans are built when first needed, so a reply may fail for lack of memory, which the caller can then free.
static void a_reply_that_failed_can_be_tried_again(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    test_tokens prompt = random_tokens(rig, 9, 11);
    gnl_request request = request_for(&prompt, &lively);
    gpu_caps *caps = (gpu_caps *)gpu_capabilities(rig->device), before = *caps;
    caps->max_total_bytes = gnl_device_used_bytes(rig->device);
    start(session, request);
    gnl_error error;
    assert_refused(gnl_session_next(session, &(gnl_piece){0}, &error), error, GNL_ERROR_MEMORY, "no room");
    *caps = before;
    assert_true(same_reply(generate(session, request), generate_afresh(rig->model, request)));
    gnl_session_free(session);
}

// As the web host does when an evaluation is aborted. It frees the step's readback too.
static void truncating_drops_a_step_that_the_caller_queued(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    test_tokens prompt = random_tokens(rig, 10, 5);
    runner *r = session_lend_runner(session);
    gnl_error error;
    assert_ok(runner_queue_chunk(r, &(step_entry){.tokens = prompt.ids, .count = 5}, &error), error);
    gnl_session_truncate(session, UINT32_MAX);
    assert_true(replay_is_submitted(&r->queue));
    gnl_session_free(session);
}

static bool is_printable(char c) {
    return c >= ' ' && c <= '~';
}

static void a_stop_string_cuts_the_reply(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    test_tokens prompt = random_tokens(rig, 5, 9);
    gnl_request request = request_for(&prompt, &lively);
    request.max_tokens = 80;
    reply whole = generate(session, request);
    size_t at = 4;
    while (!is_printable(whole.text[at]) || !is_printable(whole.text[at + 1]))
        assert_true(++at < whole.length);
    const char stop[] = {whole.text[at], whole.text[at + 1], 0};
    request.stop = (const char *const[]){"never written", stop};
    request.stop_count = 2;
    reply cut = generate(session, request);
    assert_int_equal(cut.finish, GNL_FINISH_STOP);
    assert_true(span_equal((span){cut.text, cut.length}, (span){whole.text, at}));
    request.stop_count = 1;
    assert_true(same_reply(generate(session, request), whole));
    gnl_session_free(session);
}

static void a_full_context_ends_the_reply_or_refuses_the_prompt(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    for (size_t room = 1; room <= 5; room += 4) {
        test_tokens prompt = random_tokens(rig, 6, CONTEXT - room);
        gnl_request request = request_for(&prompt, &greedy);
        request.max_tokens = room == 1 ? UINT32_MAX : 0;
        reply r = generate(session, request);
        assert_int_equal(r.count, room);
        assert_int_equal(r.finish, GNL_FINISH_LENGTH);
    }
    gnl_error error;
    test_tokens prompt = random_tokens(rig, 6, 100);
    gnl_request request = request_for(&prompt, &greedy);
    assert_refused(gnl_session_start(session, &request, &error), error, GNL_ERROR_LIMIT,
                   "100 tokens, and the context holds 96");
    request.prompt_length = 0;
    assert_refused(gnl_session_start(session, &request, &error), error, GNL_ERROR_ARGUMENT, "empty");
    request.prompt_length = 1;
    prompt.ids[0] = (int32_t)rig->weights.desc.vocabulary;
    assert_refused(gnl_session_start(session, &request, &error), error, GNL_ERROR_ARGUMENT, "vocabulary");
    gnl_session_free(session);
}

static void the_seed_decides_the_reply(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    test_tokens prompt = random_tokens(rig, 7, 3);
    gnl_sampling sampling = lively;
    reply first = generate(session, request_for(&prompt, &sampling));
    assert_true(same_reply(first, generate_afresh(rig->model, request_for(&prompt, &sampling))));
    for (int bit = 0; bit < 64; bit += 63) {
        sampling.seed = lively.seed ^ (uint64_t)1 << bit;
        assert_false(same_reply(first, generate(session, request_for(&prompt, &sampling))));
    }
    first = generate(session, request_for(&prompt, NULL));
    assert_false(same_reply(first, generate(session, request_for(&prompt, NULL))));
    gnl_session_free(session);
}

static void sessions_and_models_take_turns(void **state) {
    model_rig *rig = *state;
    llama_desc desc = tiny_llama_desc;
    desc.seed = 9;
    model_rig other = model_rig_create(desc);
    gnl_error error;
    assert_ok(other.model = gnl_model_load(rig->device, &(gnl_model_desc){.path = other.path}, &error), error);
    gnl_model *models[] = {rig->model, rig->model, other.model};
    gnl_session *sessions[COUNT_OF(models)];
    reply alone[COUNT_OF(models)], together[COUNT_OF(models)] = {0};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        test_tokens prompt = random_tokens(rig, i % 2, 20);
        alone[i] = generate_afresh(models[i], request_for(&prompt, &lively));
        start(sessions[i] = open_session(models[i]), request_for(&prompt, &lively));
    }
    for (size_t turn = 0; turn < REPLY * COUNT_OF(models); turn++)
        read_piece(sessions[turn % COUNT_OF(models)], &together[turn % COUNT_OF(models)]);
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        assert_true(same_reply(alone[i], together[i]));
        gnl_session_free(sessions[i]);
    }
    assert_false(same_reply(alone[0], alone[1]) || same_reply(alone[0], alone[2]));
    model_rig_free(&other);
}

static void null_arguments_are_refused(void **state) {
    model_rig *rig = *state;
    gnl_session *session = open_session(rig->model);
    test_tokens prompt = random_tokens(rig, 8, 3);
    start(session, request_for(&prompt, &greedy));
    gnl_error error;
    assert_refused(gnl_session_next(NULL, &(gnl_piece){0}, &error), error, GNL_ERROR_ARGUMENT, "session");
    assert_refused(gnl_session_next(session, NULL, &error), error, GNL_ERROR_ARGUMENT, "piece");
    assert_refused(gnl_session_logits(session, prompt.ids, 3, NULL, NULL, &error), error, GNL_ERROR_ARGUMENT,
                   "callback");
    assert_refused(gnl_session_profile(session, 1, 0, NULL, NULL, &error), error, GNL_ERROR_ARGUMENT, "callback");
    assert_refused(gnl_device_check(NULL, NULL, NULL, &error), error, GNL_ERROR_ARGUMENT, "device");
    assert_refused(gnl_device_id_from_spec("cpu", NULL, &error), error, GNL_ERROR_ARGUMENT, "id");
    gnl_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_greedy_reply_follows_the_reference),
        cmocka_unit_test(a_reused_prefix_gives_the_same_reply),
        cmocka_unit_test(truncating_forgets_and_ends_the_reply),
        cmocka_unit_test(restarting_after_a_cancel_at_any_point),
        cmocka_unit_test(a_reply_that_failed_can_be_tried_again),
        cmocka_unit_test(truncating_drops_a_step_that_the_caller_queued),
        cmocka_unit_test(a_stop_string_cuts_the_reply),
        cmocka_unit_test(a_full_context_ends_the_reply_or_refuses_the_prompt),
        cmocka_unit_test(the_seed_decides_the_reply),
        cmocka_unit_test(sessions_and_models_take_turns),
        cmocka_unit_test(null_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
