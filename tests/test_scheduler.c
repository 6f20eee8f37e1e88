// Sequences that share steps and pages must each get the logits that they get alone, from an empty cache.
#include "base/numbers.h"
#include "native/files.h"
#include "native/vision_load.h"
#include "native/wait.h"
#include "platform/platform.h"
#include "session/scheduling.h"
#include "support/fuzz.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"
#include "support/testing.h"
#include "support/tiny_hybrid.h"
#include "support/tiny_vision.h"

#include <math.h>
#include <stdlib.h>

enum { VOCABULARY = HYBRID_VOCABULARY, CONTEXT = 640, PAGE = 32, PARALLEL = 4, MOST_REPLY = 48, SHORT_LENGTH = 40 };

typedef struct rig {
    model_rig model;
    gnl_session *alone;
    scheduler *scheduler;
    uint64_t seed;
} rig;

typedef struct job {
    sequence_desc desc;
    int32_t tokens[CONTEXT];
    uint32_t length, reused;
    uint32_t hang_up; // after this many tokens; 0 is never
    uint64_t mask;    // of a constrained job; it turns by a bit for each token
    bool free_spells; // then every other eight tokens have no mask
    float logits[MOST_REPLY][VOCABULARY];
    sequence *running;
    uint32_t first_turn, last_turn; // of the loop, when its tokens came
} job;

typedef enum model_kind { LLAMA, WINDOWED, HYBRID, HOLLOW, LONG_ROPE } model_kind;

// One device serves every test, so that each shader is compiled once. The tuning shortens them.
static int open_device(void **state) {
    gnl_device *device = *state = gnl_device_open(NULL, NULL);
    return !device ||
           !gnl_device_set_tuning(device, "few-tokens=4,few-rows=2,prefill-queries=1,prefill-columns=8", NULL);
}

static int close_device(void **state) {
    gnl_device_close(*state);
    return 0;
}

static int open_rig(void **state, model_kind kind, kernel_choice kernels) {
    gnl_device *device = *state;
    rig *r = *state = calloc(1, sizeof *r);
    assert_non_null(r);
    r->model = model_rig_create((llama_desc){32, 2, 1, 16, 32, 2, CONTEXT, VOCABULARY, "F32", .hollow = kind == HOLLOW,
                                             .gemma_window = kind == WINDOWED ? 22 : 0,
                                             .short_length = kind == LONG_ROPE ? SHORT_LENGTH : 0});
    if (kind == HYBRID)
        tiny_hybrid_save(r->model.path);
    model_rig_load(&r->model, device, kernels);
    gnl_error error;
    assert_ok(r->alone = gnl_session_create(r->model.model, &(gnl_session_desc){.context = CONTEXT}, &error), error);
    return 0;
}

static int open_llama(void **state) {
    return open_rig(state, LLAMA, GPU_KERNELS);
}

static int open_windowed(void **state) {
    return open_rig(state, WINDOWED, CPU_KERNELS);
}

static int open_hybrid(void **state) {
    return open_rig(state, HYBRID, GPU_KERNELS);
}

// Its greedy reply is token 0 throughout.
static int open_hollow(void **state) {
    return open_rig(state, HOLLOW, GPU_KERNELS);
}

static int open_long_rope(void **state) {
    return open_rig(state, LONG_ROPE, CPU_KERNELS);
}

static int close_rig(void **state) {
    rig *r = *state;
    scheduler_free(r->scheduler);
    gnl_session_free(r->alone);
    model_rig_unload(&r->model);
    model_rig_free(&r->model);
    free(r);
    return 0;
}

static void open_scheduler(rig *r, scheduler_desc desc) {
    gnl_error error;
    scheduler_free(r->scheduler);
    desc.context = desc.context ? desc.context : CONTEXT;
    assert_ok(r->scheduler = scheduler_create(r->model.model, &desc, &error), error);
}

// Its first `shared` tokens are those of `like`.
static job make_job(rig *r, const job *like, uint32_t shared, uint32_t prompt, uint32_t reply) {
    job j = {.length = prompt,
             .desc = {.count = prompt, .max_tokens = reply, .sampling = {.temperature = 2, .seed = r->seed}}};
    j.desc.wants_logits = true;
    for (uint32_t i = 0; i < prompt; i++)
        j.tokens[i] = like && i < shared ? like->tokens[i] : (int32_t)random_below(&r->seed, VOCABULARY);
    return j;
}

static bool is_masked(const job *j) {
    return j->desc.constrained && !(j->free_spells && j->length / 8 % 2);
}

static void allow_next(job *j) {
    j->mask = j->mask << 1 | j->mask >> 63;
    if (j->desc.constrained)
        sequence_allow(j->running,
                       is_masked(j) ? (const uint32_t[]){(uint32_t)j->mask, (uint32_t)(j->mask >> 32)} : NULL);
}

static void give_up(job *j) {
    sequence_free(j->running);
    j->running = NULL;
}

static void take_tokens(job *j, uint32_t turn) {
    gnl_error error;
    sampled_token next;
    for (bool ready = true; j->running;) {
        assert_ok(sequence_take(j->running, &next, &ready, &error), error);
        if (!ready)
            return;
        size_t index = j->length - j->desc.count;
        if (j->desc.wants_logits)
            memcpy(j->logits[index], next.logits, sizeof j->logits[index]);
        assert_true(!is_masked(j) || (j->mask >> next.token & 1));
        j->tokens[j->length++] = next.token;
        j->reused = sequence_reused(j->running);
        j->first_turn = index ? j->first_turn : turn;
        j->last_turn = turn;
        allow_next(j);
        assert_int_equal(next.last, index + 1 == j->desc.max_tokens);
        if (next.last || index + 1 == j->hang_up)
            give_up(j);
    }
}

static void begin(const rig *r, job *j) {
    gnl_error error;
    j->desc.tokens = j->tokens;
    j->length = (uint32_t)j->desc.count;
    assert_ok(j->running = sequence_create(r->scheduler, &j->desc, &error), error);
    allow_next(j);
}

static void run(rig *r, job *jobs, size_t count) {
    gnl_error error;
    for (job *j = jobs; j < jobs + count; j++)
        begin(r, j);
    double start = platform_seconds();
    for (uint32_t turn = 0, busy = 1; busy; turn++) {
        assert_ok(scheduler_collect(r->scheduler, &error), error);
        busy = 0;
        for (job *j = jobs; j < jobs + count; j++) {
            take_tokens(j, turn);
            busy += j->running != NULL;
        }
        assert_ok(scheduler_feed(r->scheduler, &error), error);
        assert_true(platform_seconds() - start < 300); // fails, where it would hang
        platform_sleep(0.0002);
    }
    scheduler_info info = scheduler_describe(r->scheduler);
    assert_int_equal(info.running + info.waiting + info.used_tokens, 0);
}

static bool keep_logits(void *user, size_t first, size_t rows, const float *logits) {
    memcpy((float *)user + first * VOCABULARY, logits, rows * VOCABULARY * sizeof *logits);
    return true;
}

// The logits after each token of the job, from a plain session. Those are compared with transformers elsewhere.
static const float *logits_alone(const rig *r, const job *j) {
    static float logits[CONTEXT * VOCABULARY];
    gnl_error error;
    assert_ok(gnl_session_logits(r->alone, j->tokens, j->length, keep_logits, logits, &error), error);
    return logits + (j->desc.count - 1) * VOCABULARY;
}

static void assert_as_alone(const rig *r, const job *jobs, size_t count) {
    for (const job *j = jobs; j < jobs + count; j++) {
        const float *expected = logits_alone(r, j), *got = j->logits[0];
        for (size_t i = 0; j->desc.wants_logits && i < (j->length - j->desc.count) * VOCABULARY; i++)
            if (!(fabsf(got[i] - expected[i]) < 2e-3F))
                fail_msg("job %td, token %zu after %zu (%u reused): a logit is %g for %g", j - jobs, i / VOCABULARY,
                         j->desc.count, j->reused, got[i], expected[i]);
    }
}

static void a_batch_gives_each_its_own_logits(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.parallel = PARALLEL});
    static const uint32_t sizes[][2] = {{5, 40}, {100, 9}, {1, 30}, {505, 14}, {33, 1}, {64, 5}};
    static job jobs[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        jobs[i] = make_job(r, NULL, 0, sizes[i][0], sizes[i][1]);
    run(r, jobs, COUNT_OF(jobs));
    assert_as_alone(r, jobs, COUNT_OF(jobs));
    // The long prompt did not hold up the replies beside it, nor wait for their end.
    assert_true(jobs[2].first_turn < jobs[3].first_turn && jobs[3].first_turn < jobs[0].last_turn);
}

static uint32_t reuse_of(rig *r, job *j) {
    run(r, j, 1);
    assert_as_alone(r, j, 1);
    return j->reused;
}

static void prefixes_are_reused(rig *r, bool recurrent) {
    open_scheduler(r, (scheduler_desc){.batch = 2 * PAGE, .parallel = PARALLEL});
    static job first, next, together[3];
    first = make_job(r, NULL, 0, 110, 30);
    assert_int_equal(reuse_of(r, &first), 0);
    assert_int_equal(reuse_of(r, &first), 3 * PAGE); // a retry
    next = make_job(r, &first, 140, 150, 3);         // the next turn
    assert_int_equal(reuse_of(r, &next), (recurrent ? 3 : 4) * PAGE);
    for (int round = 0; round < 2; round++) { // a recurrent state is kept where two prompts parted
        next = make_job(r, &first, 70, 140, 3);
        assert_int_equal(reuse_of(r, &next), recurrent && round == 0 ? 0 : 2 * PAGE);
    }
    first.desc.fresh = true;
    assert_int_equal(reuse_of(r, &first), 0);
    next = make_job(r, NULL, 0, 110, 2);
    next.desc.fresh = true;
    assert_int_equal(reuse_of(r, &next), 0);
    together[0] = together[1] = next; // no guess is confirmed, after a fresh prompt or beside it
    together[1].desc.fresh = false;
    run(r, together, 2);
    assert_int_equal(together[0].reused + together[1].reused, 0);

    together[0] = together[1] = together[2] = make_job(r, NULL, 0, 210, 4);
    run(r, together, COUNT_OF(together));
    assert_as_alone(r, together, COUNT_OF(together));
    assert_int_equal(together[1].reused + together[2].reused, 2 * 6 * PAGE);
}

static void pages_are_reused(void **state) {
    prefixes_are_reused(*state, false);
}

static void states_are_reused(void **state) {
    prefixes_are_reused(*state, true);
}

// As many conversations as there are snapshots, less a spare one and that of their system prompt. Some leave
// their last reply out of the next prompt, as templates do with reasoning.
static void conversations_that_take_turns_keep_their_prefixes(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.batch = 2 * PAGE, .parallel = PARALLEL, .cache_tokens = 4 * CONTEXT});
    static job talks[PAGED_SNAPSHOTS(PARALLEL) - 2];
    for (uint32_t turn = 0; turn < 4; turn++)
        for (job *talk = talks; talk < talks + COUNT_OF(talks); talk++) {
            uint32_t before = turn ? (uint32_t)talk->desc.count : 0,
                     kept = (talk - talks) % 2 ? before - 2 : talk->length;
            *talk =
                turn ? make_job(r, talk, kept, kept + 40, 10) : make_job(r, talk > talks ? talks : NULL, 70, 115, 20);
            run(r, talk, 1);
            assert_true(!turn || talk->reused >= (before - NN_PROMPT_TAIL) / PAGE * PAGE);
        }
    assert_as_alone(r, talks, COUNT_OF(talks));
}

// Replies are given up, run ahead or are constrained, in a cache that is too small for them all.
static void any_crowd_in_a_small_cache(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.context = 160, .parallel = PARALLEL, .cache_tokens = 7 * PAGE});
    static job jobs[7], earlier;
    earlier = make_job(r, NULL, 0, 110, 1);
    uint32_t reused = 0;
    for (int round = 0; round < 4; round++) {
        for (job *j = jobs; j < jobs + COUNT_OF(jobs); j++) {
            uint32_t prompt = 1 + random_below(&r->seed, round % 2 ? 110 : 30);
            *j = make_job(r, &earlier, random_below(&r->seed, 140), prompt, MOST_REPLY - random_below(&r->seed, 10));
            j->hang_up = random_below(&r->seed, 3) ? 0 : 1 + random_below(&r->seed, 20);
            j->desc.wants_logits = random_below(&r->seed, 4) > 0;
            j->desc.constrained = random_below(&r->seed, 4) == 0;
            j->desc.request = j < jobs + 2 * (size_t)round ? jobs : NULL;
            j->desc.fresh = random_below(&r->seed, 4) == 0;
            j->mask = 0x1001001000100301;
        }
        run(r, jobs, COUNT_OF(jobs));
        assert_as_alone(r, jobs, COUNT_OF(jobs));
        for (size_t i = 0; i < COUNT_OF(jobs); i++)
            reused += jobs[i].reused;
    }
    assert_true(reused > 0 && scheduler_describe(r->scheduler).preemptions > 0);
}

// With `finish`, all that the last turn submitted has run, which makes a test repeat exactly.
static void take_turn(const rig *r, job *jobs, size_t count, bool finish) {
    gnl_error error;
    assert_ok(scheduler_feed(r->scheduler, &error), error);
    assert_ok((finish ? wait_until_idle : wait_for_room)(r->model.device, &error), error);
    assert_ok(scheduler_collect(r->scheduler, &error), error);
    for (job *j = jobs; j < jobs + count; j++)
        take_tokens(j, 0);
}

static void assert_greedy(const rig *r, const job *j) {
    const float *logits = logits_alone(r, j);
    for (size_t at = j->desc.count; at < j->length; at++, logits += VOCABULARY)
        for (size_t token = 0; token < VOCABULARY; token++)
            if (!(logits[token] <= logits[j->tokens[at]] + 4e-3F))
                fail_msg("token %zu, after %zu (%u reused), is not the likeliest", at, j->desc.count, j->reused);
}

// Prompts go on from earlier replies, and are given up at any point. Most replies run ahead of the host, unseen.
static void come_and_go(rig *r, scheduler_desc desc) {
    open_scheduler(r, desc);
    static job jobs[5];
    const size_t count = desc.parallel ? COUNT_OF(jobs) : 1;
    memset(jobs, 0, sizeof jobs);
    for (size_t left = fuzz_rounds(30); left;) {
        job *j = &jobs[random_below(&r->seed, (uint32_t)count)];
        if (random_below(&r->seed, 8) == 0)
            give_up(j);
        if (!j->running) {
            if (j->length > j->desc.count) {
                assert_greedy(r, j);
                assert_as_alone(r, j, j->desc.wants_logits);
                left--;
            }
            const job *like = &jobs[random_below(&r->seed, (uint32_t)count)];
            uint32_t prompt = 1 + random_below(&r->seed, desc.context - 1);
            uint32_t reply = 1 + random_below(&r->seed, MOST_REPLY);
            uint32_t shared = random_below(&r->seed, 2) ? like->length : random_below(&r->seed, like->length + 1);
            *j = make_job(r, like, shared, prompt, MIN(reply, desc.context - prompt));
            j->desc.sampling.temperature = 0;
            j->desc.wants_logits = random_below(&r->seed, 4) == 0;
            j->desc.fresh = random_below(&r->seed, 8) == 0;
            j->desc.request = random_below(&r->seed, 3) ? jobs : NULL;
            begin(r, j);
        }
        take_turn(r, jobs, count, random_below(&r->seed, 2));
    }
    for (job *j = jobs; j < jobs + count; j++)
        give_up(j);
    assert_int_equal(scheduler_describe(r->scheduler).used_tokens, 0);
}

static void sequences_come_and_go(void **state) {
    come_and_go(*state, (scheduler_desc){.context = 160, .parallel = PARALLEL, .cache_tokens = 7 * PAGE});
}

static void one_sequence_follows_another(void **state) {
    come_and_go(*state, (scheduler_desc){.context = 250, .drafts = 3});
}

// The first job must end, though each of the others is started again as soon as it has.
static void assert_served_among(rig *r, job *jobs, size_t count) {
    for (size_t i = count; i-- > 0;)
        begin(r, &jobs[i]);
    for (uint32_t served = 0; jobs[0].running && served < 40;) {
        take_turn(r, jobs, count, true);
        for (job *j = jobs + 1; j < jobs + count; j++)
            if (!j->running) {
                begin(r, j);
                served++;
            }
    }
    bool ended = !jobs[0].running;
    for (job *j = jobs; j < jobs + count; j++)
        give_up(j);
    assert_true(ended);
}

static void newcomers_starve_no_prompt(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.context = 160, .batch = 20, .parallel = PARALLEL, .cache_tokens = CONTEXT});
    static job jobs[PARALLEL + 2];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = make_job(r, NULL, 0, i ? 20 : 100, 1);
    assert_served_among(r, jobs, COUNT_OF(jobs));
}

static void fresh_prompts_starve_none_that_would_share_their_pages(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.context = 160, .batch = 20, .parallel = PARALLEL, .cache_tokens = CONTEXT});
    static job jobs[PARALLEL + 2];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = make_job(r, jobs, i ? 150 : 0, 150 - 20 * (uint32_t)i, 1);
        jobs[i].desc.fresh = i > 0;
    }
    assert_served_among(r, jobs, COUNT_OF(jobs));
}

enum { CHOICES = 4, CHOICE_TOKENS = 12 };

// The tokens that a request with many choices writes while a later one, of a single token, waits.
static uint32_t wait_behind_many(rig *r, scheduler_desc desc, uint32_t prompt) {
    open_scheduler(r, desc);
    static job jobs[CHOICES + 1];
    job *late = &jobs[CHOICES];
    *late = make_job(r, NULL, 0, prompt, 1);
    for (job *j = jobs; j < late; j++) {
        *j = make_job(r, NULL, 0, prompt, CHOICE_TOKENS);
        j->desc.request = jobs;
        begin(r, j);
    }
    while (jobs[0].length == prompt)
        take_turn(r, jobs, CHOICES, true);
    for (begin(r, late); late->running;)
        take_turn(r, jobs, COUNT_OF(jobs), true);
    uint32_t written = 0;
    for (job *j = jobs; j < late; j++)
        written += j->length - prompt;
    for (job *j = jobs; j < late; j++)
        while (j->running)
            take_turn(r, jobs, CHOICES, true);
    assert_as_alone(r, jobs, COUNT_OF(jobs));
    return written;
}

static void requests_share_slots_and_pages(void **state) {
    assert_true(wait_behind_many(*state, (scheduler_desc){.context = 64, .parallel = 2}, 3) < CHOICE_TOKENS);
    const scheduler_desc few_pages = {.context = 64, .parallel = PARALLEL, .cache_tokens = 5 * PAGE};
    assert_true(wait_behind_many(*state, few_pages, PAGE + 3) < CHOICE_TOKENS);
    assert_true(wait_behind_many(*state, (scheduler_desc){.context = 64, .parallel = 1}, 3) <= CHOICE_TOKENS + 1);
}

// With turns by sequence, the lone prompt would end last.
static void long_prompts_take_turns_by_request(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.context = 160, .batch = 20, .parallel = PARALLEL, .cache_tokens = CONTEXT});
    static job jobs[PARALLEL];
    job *lone = &jobs[PARALLEL - 1];
    for (job *j = jobs; j <= lone; j++) {
        *j = make_job(r, NULL, 0, j < lone ? 100 : 150, 1);
        j->desc.request = j < lone ? jobs : NULL;
    }
    run(r, jobs, PARALLEL);
    assert_true(lone->first_turn < jobs[PARALLEL - 2].first_turn);
    assert_as_alone(r, jobs, PARALLEL);
}

static void a_reply_rides_along_with_a_prompt(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.parallel = PARALLEL});
    static job jobs[2];
    jobs[0] = make_job(r, NULL, 0, 3, 8);
    jobs[1] = make_job(r, NULL, 0, 100, 2);
    for (begin(r, &jobs[0]); jobs[0].length < 3 + 2;)
        take_turn(r, jobs, 1, true);
    for (begin(r, &jobs[1]); jobs[1].length == 100;)
        take_turn(r, jobs, 2, true);
    bool shared = false;
    for (const sampled_step *step = r->scheduler->steps; step < r->scheduler->steps + r->scheduler->sent; step++)
        shared |= step->count == 2 && step->entries[1].index == 100 && step->entries[1].row == 1;
    assert_true(shared);
    while (jobs[0].running || jobs[1].running)
        take_turn(r, jobs, 2, true);
    assert_as_alone(r, jobs, 2);
}

static void a_step_that_fails_leaves_nothing_in_the_cache(void **state) {
    rig *r = *state;
    gpu_caps *caps = &r->model.model->declared.caps;
    const uint32_t bindings = caps->max_bindings;
    for (uint32_t parallel = 0; parallel <= 2; parallel += 2) {
        open_scheduler(r, (scheduler_desc){.parallel = parallel});
        static job j;
        j = make_job(r, NULL, 0, 60, 2);
        begin(r, &j);
        gnl_error error;
        caps->max_bindings = 1; // too few for any plan
        assert_refused(scheduler_feed(r->scheduler, &error), error, GNL_ERROR_LIMIT, "storage buffers");
        caps->max_bindings = bindings;
        give_up(&j);
        assert_int_equal(reuse_of(r, &j), 0);
    }
}

static void a_paused_sequence_lets_others_pass(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.context = 64, .parallel = 2});
    static job jobs[2];
    for (job *j = jobs; j < jobs + 2; j++) {
        *j = make_job(r, NULL, 0, 3, 5);
        begin(r, j);
    }
    sequence_pause(jobs[0].running, true);
    while (jobs[1].running)
        take_turn(r, jobs, 2, true);
    assert_int_equal(jobs[0].length, 3 + 1);
    for (sequence_pause(jobs[0].running, false); jobs[0].running;)
        take_turn(r, jobs, 2, true);
    assert_as_alone(r, jobs, 2);
}

static void a_plain_cache_forgets_a_fresh_prompt(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){0});
    static job j;
    j = make_job(r, NULL, 0, 20, 1);
    j.desc.fresh = true;
    assert_int_equal(reuse_of(r, &j), 0);
    j.desc.fresh = false;
    assert_int_equal(reuse_of(r, &j), 0);
    assert_int_equal(reuse_of(r, &j), 19);
}

// Each token must be the likeliest after OpenAI's formula, also when a sequence had to leave and come back.
static void biases_and_penalties_follow_the_formula(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.context = 96, .parallel = PARALLEL, .cache_tokens = 4 * PAGE});
    static const gnl_bias biases[] = {{3, 4}, {60, 2.5F}, {7, -100}};
    static job jobs[3];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = make_job(r, NULL, 0, 20, MOST_REPLY);
        jobs[i].desc = (sequence_desc){.count = 20, .max_tokens = MOST_REPLY, .biases = biases, .bias_count = 3 - i};
        jobs[i].desc.presence_penalty = 0.4F * (float)i;
        jobs[i].desc.frequency_penalty = 0.7F - 0.3F * (float)i;
    }
    run(r, jobs, COUNT_OF(jobs));
    assert_true(scheduler_describe(r->scheduler).preemptions > 0);
    for (const job *j = jobs; j < jobs + COUNT_OF(jobs); j++) {
        const float *logits = logits_alone(r, j);
        float counts[VOCABULARY] = {0};
        for (size_t at = j->desc.count; at < j->length; counts[j->tokens[at++]]++, logits += VOCABULARY) {
            float scores[VOCABULARY];
            for (size_t token = 0; token < VOCABULARY; token++)
                scores[token] = logits[token] - counts[token] * j->desc.frequency_penalty -
                                (counts[token] > 0 ? j->desc.presence_penalty : 0);
            for (size_t i = 0; i < j->desc.bias_count; i++)
                scores[biases[i].token] += biases[i].bias;
            for (size_t token = 0; token < VOCABULARY; token++)
                assert_true(scores[token] <= scores[j->tokens[at]] + 4e-3F);
        }
    }
}

// A draw depends on the seed, the position and the logits alone, so not even the tokens may change.
static void drafts_leave_the_reply_as_it_is(void **state) {
    rig *r = *state;
    static job plain[8], drafted;
    open_scheduler(r, (scheduler_desc){0});
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        plain[i] = make_job(r, NULL, 0, 10, 150);
        plain[i].desc.wants_logits = false;
        plain[i].desc.sampling.top_k = 1 + (uint32_t)i % 2; // few choices, so that the reply repeats itself
        run(r, &plain[i], 1);
    }
    for (uint32_t parallel = 0; parallel <= PARALLEL; parallel += PARALLEL) {
        open_scheduler(r, (scheduler_desc){.parallel = parallel, .drafts = 3});
        for (size_t i = 0; i < COUNT_OF(plain); i++) {
            drafted = plain[i];
            run(r, &drafted, 1);
            assert_memory_equal(drafted.tokens, plain[i].tokens, sizeof drafted.tokens);
        }
        scheduler_info info = scheduler_describe(r->scheduler);
        print_message("    %d of %d draft tokens were right\n", (int)info.accepted, (int)info.drafted);
        assert_true(info.accepted > 10 && info.drafted > info.accepted + 10);
    }
}

// The masks forbid a few of the tokens that the model likes, come and go, and turn with each token.
static void drafts_obey_masks_and_biases(void **state) {
    rig *r = *state;
    static job jobs[2][6];
    static const gnl_bias bias = {5, 3};
    for (size_t i = 0; i < COUNT_OF(jobs[0]); i++) {
        job *j = &jobs[0][i];
        *j = make_job(r, NULL, 0, 10, 100);
        j->desc =
            (sequence_desc){.count = 10, .max_tokens = 100, .sampling = {.temperature = i % 2 ? 2 : 0, .top_k = 2}};
        j->desc.constrained = true;
        j->desc.biases = &bias;
        j->desc.bias_count = 1;
        j->mask = ~UINT64_C(0x0101010101010101);
        j->free_spells = true;
        jobs[1][i] = *j;
    }
    for (uint32_t drafting = 0; drafting < 2; drafting++) {
        open_scheduler(r, (scheduler_desc){.parallel = PARALLEL, .drafts = 3 * drafting});
        for (size_t i = 0; i < COUNT_OF(jobs[0]); i++) {
            run(r, &jobs[drafting][i], 1);
            assert_memory_equal(jobs[drafting][i].tokens, jobs[0][i].tokens, sizeof jobs[0][i].tokens);
        }
    }
    assert_true(scheduler_describe(r->scheduler).accepted > 30);
}

// A session takes one token between feeds. The steps must not fall back to single tokens meanwhile.
static void right_drafts_follow_each_other(void **state) {
    rig *r = *state;
    gnl_error error;
    gnl_session *session = gnl_session_create(r->model.model, &(gnl_session_desc){CONTEXT, .speculate = 3}, &error);
    const gnl_request request = {(const int32_t[10]){0}, 10, 200, .sampling = &(gnl_sampling){0}};
    assert_ok(session && gnl_session_start(session, &request, &error), error);
    for (gnl_piece piece = {0}; !piece.finish;)
        assert_ok(gnl_session_next(session, &piece, &error), error);
    gnl_session_info info = gnl_session_describe(session);
    gnl_session_free(session);
    assert_true(info.guessed_right > 135); // three of four tokens, where turns with plain steps make three of five
}

// However slow the device, the first draft is always made. test_draft_budget.c has the clock's part.
static void drafts_on_a_budget_spare_fresh_sequences(void **state) {
    rig *r = *state;
    open_scheduler(r, (scheduler_desc){.parallel = PARALLEL, .drafts = GNL_SPECULATE_AUTO});
    static job j;
    for (int fresh = 1; fresh >= 0; fresh--) {
        j = (job){.desc = {.count = 10, .max_tokens = 60, .fresh = fresh}};
        run(r, &j, 1);
        assert_memory_equal(j.tokens, (int32_t[70]){0}, 70 * sizeof *j.tokens);
        assert_int_equal(scheduler_describe(r->scheduler).accepted > 0, !fresh);
    }
}

static void wrong_sizes_are_refused(void **state) {
    rig *r = *state;
    gnl_error error;
    gnl_model *model = r->model.model;
    assert_refused(scheduler_create(model, &(scheduler_desc){.parallel = 65}, &error), error, GNL_ERROR_LIMIT, "64");
    assert_refused(scheduler_create(model, &(scheduler_desc){.drafts = 16}, &error), error, GNL_ERROR_LIMIT, "15");
    const scheduler_desc cramped = {.context = 100, .parallel = 2, .cache_tokens = 99};
    assert_refused(scheduler_create(model, &cramped, &error), error, GNL_ERROR_ARGUMENT, "cannot hold");
    open_scheduler(r, (scheduler_desc){.parallel = 2});
    const sequence_desc biased = {&(int32_t){1}, 1, .biases = &(gnl_bias){VOCABULARY, 1}, .bias_count = 1};
    assert_refused(sequence_create(r->scheduler, &biased, &error), error, GNL_ERROR_ARGUMENT, "vocabulary");
}

// Each token is the one that follows from its text so far, computed from nothing.
static void assert_as_reference(rig *r, const job *jobs, size_t count) {
    for (const job *j = jobs; j < jobs + count; j++)
        for (size_t length = j->desc.count; length < j->length; length++) {
            const float *expected = tiny_llama_logits(&r->model.weights, j->tokens, length) + (length - 1) * VOCABULARY;
            for (size_t i = 0; j->desc.wants_logits && i < VOCABULARY; i++)
                assert_float_equal(j->logits[length - j->desc.count][i], expected[i], 1e-2);
            for (size_t i = 0; j->desc.sampling.temperature == 0 && i < VOCABULARY; i++)
                assert_true(expected[i] < expected[j->tokens[length]] + 1e-2);
        }
}

static void rope_factors_follow_the_length_of_each_text(void **state) {
    rig *r = *state;
    static const uint32_t sizes[][2] = {
        {SHORT_LENGTH - 4, 9}, {SHORT_LENGTH + 1, 2}, {SHORT_LENGTH, 3}, {33, 3}, {70, 2}};
    static job first, jobs[COUNT_OF(sizes)];
    for (uint32_t parallel = 0; parallel <= PARALLEL; parallel += PARALLEL) {
        // Only a GPU's steps run ahead, and its kernels are slow to compile for each size of a batch.
        model_use_kernels(r->model.model, parallel ? CPU_KERNELS : GPU_KERNELS);
        open_scheduler(r, (scheduler_desc){.context = 128, .batch = PAGE, .parallel = parallel, .drafts = parallel});
        first = make_job(r, NULL, 0, 70, 1);
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            jobs[i] = make_job(r, &first, 70, sizes[i][0], sizes[i][1]);
        run(r, jobs, COUNT_OF(jobs));
        assert_as_reference(r, jobs, COUNT_OF(jobs));
        run(r, &first, 1);
        assert_true(first.reused >= 2 * PAGE);

        // Steps that run ahead, and draft tokens, stop at that length too.
        jobs[0] = make_job(r, NULL, 0, SHORT_LENGTH - 2, 24);
        jobs[0].desc.wants_logits = false;
        jobs[0].desc.sampling.temperature = 0;
        run(r, jobs, 1);
        assert_as_reference(r, jobs, 1);
    }
}

// ---- Pictures ----

enum { VIEW_BYTES = TINY_VIEW_SIDE * TINY_VIEW_SIDE * 3 };

static const char *save_encoder(rig *r) {
    const char *path = temp_path(&r->model.folder, "encoder.gguf");
    tiny_vision_save(r->model.weights.desc.gemma_window ? "gemma3" : "idefics3", r->model.weights.desc.width, path);
    return path;
}

static void add_encoder(rig *r) {
    gnl_error error;
    assert_ok(model_load_vision(r->model.model, save_encoder(r), &error), error);
}

// The views of any two numbers differ in one byte.
static encoded_span view_at(uint32_t first, uint8_t number) {
    static uint8_t pixels[8][VIEW_BYTES];
    for (size_t i = 0; i < VIEW_BYTES; i++)
        pixels[number][i] = (uint8_t)(i + 1 < VIEW_BYTES ? i * i / 7 : number * 36U);
    return span_of_view(first, TINY_VIEW_ROWS, pixels[number], TINY_VIEW_SIDE, TINY_VIEW_SIDE);
}

static job with_views(job j, const encoded_span *views, size_t count) {
    j.desc.spans = views;
    j.desc.span_count = count;
    return j;
}

static uint64_t views_encoded(const rig *r) {
    return scheduler_describe(r->scheduler).encoded_views;
}

// The tokens that hold a picture's places are the same for every picture.
static void only_equal_spans_and_adapters_share_the_cache(void **state) {
    rig *r = *state;
    static job first, next;
    add_encoder(r);
    const encoded_span views[] = {view_at(3, 0), view_at(PAGE + 8, 1)};
    for (uint32_t parallel = 0; parallel <= PARALLEL; parallel += PARALLEL) {
        open_scheduler(r, (scheduler_desc){.batch = 2 * PAGE, .parallel = parallel});
        const uint32_t all = 3 * PAGE, before_second = parallel ? PAGE : views[1].first;
        const struct {
            encoded_span second;
            uint64_t adapter, scope;
            bool fresh;
            uint32_t reused, encoded;
        } cases[] = {
            {views[1], .reused = all},
            {view_at(PAGE + 8, 2), .reused = before_second, .encoded = 1},
            {view_at(PAGE + 9, 1), .reused = before_second},
            {view_at(PAGE + 8, 0), .reused = before_second},
            {{0}, .reused = before_second},
            {views[1], .adapter = 9, .encoded = 2},
            {views[1], .scope = 9, .encoded = 2},
            {view_at(PAGE + 8, 3), .fresh = true, .encoded = 2},
            {view_at(PAGE + 8, 3), .reused = before_second, .encoded = 1},
        };
        first = with_views(make_job(r, NULL, 0, all + 1, 1), views, COUNT_OF(views));
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            run(r, &first, 1);
            uint64_t before = views_encoded(r);
            const encoded_span changed[] = {views[0], cases[i].second};
            next = with_views(first, changed, cases[i].second.count ? 2 : 1);
            next.desc.adapter = cases[i].adapter;
            next.desc.cache_scope = cases[i].scope;
            next.desc.fresh = cases[i].fresh;
            run(r, &next, 1);
            assert_int_equal(next.reused, cases[i].reused);
            assert_int_equal(views_encoded(r) - before, cases[i].encoded);
        }
    }
}

// With riders, pages that run out, and prompts that part in the middle of a view's page.
static void pictures_beside_other_replies(void **state) {
    rig *r = *state;
    enum { JOBS = 6, VIEWS = 3 };
    static job jobs[JOBS], alone;
    encoded_span views[JOBS][VIEWS];
    add_encoder(r);
    for (uint32_t i = 0; i < JOBS; i++) {
        for (uint32_t v = 0; v < VIEWS; v++)
            views[i][v] = view_at(20 + 50 * v + (v ? random_below(&r->seed, 14) : 0), (uint8_t)(v ? (i + v) % 4 : 0));
        uint32_t count = i % (VIEWS + 1), length = count ? views[i][count - 1].first + TINY_VIEW_ROWS + i % 2 * 5 : 9;
        jobs[i] =
            with_views(make_job(r, i > 1 ? &jobs[1] : NULL, 40, length, count ? 12 : MOST_REPLY), views[i], count);
    }
    open_scheduler(r, (scheduler_desc){.context = 224, .batch = 80, .parallel = PARALLEL, .cache_tokens = 320});
    run(r, jobs, JOBS);
    assert_int_equal(views_encoded(r), 3); // of the seven, so many differ
    open_scheduler(r, (scheduler_desc){.batch = 20});
    for (const job *j = jobs; j < jobs + JOBS; j++) {
        alone = *j;
        alone.desc.fresh = true;
        run(r, &alone, 1);
        for (size_t i = 0; i < (size_t)j->desc.max_tokens * VOCABULARY; i++)
            assert_float_equal(j->logits[i / VOCABULARY][i % VOCABULARY], alone.logits[i / VOCABULARY][i % VOCABULARY],
                               2e-3);
    }
}

static void poll_once(const rig *r) {
    gnl_error error;
    assert_ok(wait_until_idle(r->model.device, &error) && scheduler_collect(r->scheduler, &error) &&
                  scheduler_feed(r->scheduler, &error),
              error);
}

static void assert_fails(const rig *r, job *j, gnl_status status, const char *words) {
    gnl_error error;
    bool ready = false;
    poll_once(r);
    assert_refused(sequence_take(j->running, &(sampled_token){0}, &ready, &error), error, status, words);
    give_up(j);
}

static void an_encoder_loads_when_first_needed(void **state) {
    rig *r = *state;
    static job picture, words;
    gnl_error error;
    checkpoint_read read;
    gnl_model *model = r->model.model;
    const char *path = save_encoder(r);
    text file = read_whole_file(path);
    model_files *headers = model_files_open(path, true, &error);
    uint64_t without = gnl_device_used_bytes(model->device);
    assert_ok(model_add_vision(model, model_files_checkpoint(headers), &error), error);
    model_files_close(headers);
    assert_int_equal(gnl_device_used_bytes(model->device), without);

    open_scheduler(r, (scheduler_desc){.batch = 2 * PAGE, .parallel = PARALLEL});
    const encoded_span view = view_at(2, 0);
    picture = with_views(make_job(r, NULL, 0, 50, 2), &view, 1);
    words = make_job(r, NULL, 0, 40, 2);
    run(r, &words, 1);
    assert_false(vision_wants(model, &read));
    begin(r, &picture);
    poll_once(r);
    assert_true(vision_wants(model, &read));
    vision_abandon(model, &(gnl_error){.status = GNL_ERROR_IO, .message = "offline"});
    assert_fails(r, &picture, GNL_ERROR_IO, "offline");
    run(r, &words, 1);

    // One that hangs up leaves no half-made view for the next.
    begin(r, &picture);
    poll_once(r);
    give_up(&picture);
    while (vision_wants(model, &read))
        assert_ok(vision_supply(model, (const uint8_t *)file.data + read.offset, &error), error);
    run(r, &picture, 1);
    assert_int_equal(views_encoded(r), 1);
    text_free(&file);
}

static void wrong_pictures_and_encoders_are_refused(void **state) {
    rig *r = *state;
    static job j;
    gnl_error error;
    gnl_model *model = r->model.model;
    open_scheduler(r, (scheduler_desc){.batch = 2 * PAGE, .parallel = PARALLEL});
    encoded_span view = view_at(2, 0);
    j = with_views(make_job(r, NULL, 0, 50, 1), &view, 1);
    j.desc.tokens = j.tokens;
    assert_refused(sequence_create(r->scheduler, &j.desc, &error), error, GNL_ERROR_UNSUPPORTED, "no pictures");
    const char *other = temp_path(&r->model.folder, "other.gguf");
    tiny_vision_save("gemma3", 32, other);
    assert_refused(model_load_vision(model, other, &error), error, GNL_ERROR_UNSUPPORTED, "\"gemma3\"");
    tiny_vision_save("idefics3", 64, other);
    assert_refused(model_load_vision(model, other, &error), error, GNL_ERROR_FORMAT, "width 64");
    assert_refused(model_load_vision(model, r->model.path, &error), error, GNL_ERROR_FORMAT, "no picture encoder");

    add_encoder(r);
    view.first = 20;
    assert_refused(sequence_create(r->scheduler, &j.desc, &error), error, GNL_ERROR_ARGUMENT, "pass its end");
    view = view_at(2, 0);
    view.width--;
    assert_refused(sequence_create(r->scheduler, &j.desc, &error), error, GNL_ERROR_ARGUMENT, "24 x 24");
    view = view_at(2, 0);
    tiny_vision_save("idefics3", 64, temp_path(&r->model.folder, "encoder.gguf"));
    begin(r, &j);
    assert_fails(r, &j, GNL_ERROR_IO, "has changed");
}

#define ON(model, test) {#test " (" #model ")", test, open_##model, close_rig, NULL}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON(llama, a_batch_gives_each_its_own_logits),
        ON(windowed, a_batch_gives_each_its_own_logits),
        ON(hybrid, a_batch_gives_each_its_own_logits),
        ON(llama, a_reply_rides_along_with_a_prompt),
        ON(llama, pages_are_reused),
        ON(windowed, pages_are_reused),
        ON(hybrid, states_are_reused),
        ON(hybrid, conversations_that_take_turns_keep_their_prefixes),
        ON(windowed, conversations_that_take_turns_keep_their_prefixes),
        ON(llama, any_crowd_in_a_small_cache),
        ON(hybrid, any_crowd_in_a_small_cache),
        ON(llama, sequences_come_and_go),
        ON(hybrid, sequences_come_and_go),
        ON(hybrid, one_sequence_follows_another),
        ON(windowed, one_sequence_follows_another),
        ON(llama, newcomers_starve_no_prompt),
        ON(llama, fresh_prompts_starve_none_that_would_share_their_pages),
        ON(windowed, requests_share_slots_and_pages),
        ON(windowed, a_step_that_fails_leaves_nothing_in_the_cache),
        ON(windowed, long_prompts_take_turns_by_request),
        ON(windowed, a_paused_sequence_lets_others_pass),
        ON(windowed, a_plain_cache_forgets_a_fresh_prompt),
        ON(llama, biases_and_penalties_follow_the_formula),
        ON(llama, drafts_leave_the_reply_as_it_is),
        ON(windowed, drafts_leave_the_reply_as_it_is),
        ON(llama, drafts_obey_masks_and_biases),
        ON(hollow, right_drafts_follow_each_other),
        ON(hollow, drafts_on_a_budget_spare_fresh_sequences),
        ON(long_rope, rope_factors_follow_the_length_of_each_text),
        ON(windowed, wrong_sizes_are_refused),
        ON(llama, only_equal_spans_and_adapters_share_the_cache),
        ON(windowed, pictures_beside_other_replies),
        ON(llama, an_encoder_loads_when_first_needed),
        ON(llama, wrong_pictures_and_encoders_are_refused),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
