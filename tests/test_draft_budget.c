// Drafts on a budget, against a clock that the test sets. A plain step takes about a second.
#include "base/numbers.h"
#include "session/draft_budget.h"
#include "support/fuzz.h"
#include "support/testing.h"

enum { DRAFT_TOKENS = 7, AHEAD = 3, REPLIES = 200 };

// The time of many replies, as a share of what plain steps take. A draft is always on offer, and so many of a hundred
// are right throughout; the others are wrong at once.
static double time_taken(double draft_cost, uint32_t right_percent, uint32_t reply_tokens) {
    draft_budget budget = {0};
    uint64_t seed = 1;
    double now = 0, tokens = 0;
    for (uint64_t reply = 1; reply <= REPLIES; reply++) {
        uint32_t known = 0;
        while (known < reply_tokens) {
            bool drafts = draft_budget_match(&budget, reply) > 0;
            if (drafts)
                draft_budget_spend(&budget, AHEAD);
            now += (drafts ? draft_cost : 1) * (0.95 + random_below(&seed, 101) / 1000.0);
            known += 1 + (drafts && random_below(&seed, 100) < right_percent ? DRAFT_TOKENS : 0);
            draft_budget_note(&budget, reply, known, now);
        }
        tokens += known;
    }
    return now / tokens;
}

static void drafts_never_cost_two_percent(void **state) {
    (void)state;
    static const double costs[] = {1.2, 1.5, 2, 4, 8, 12};
    for (size_t i = 0; i < COUNT_OF(costs); i++)
        for (uint32_t right = 0; right <= 100; right += 10)
            for (uint32_t length = 20; length <= 500; length *= 5)
                if (time_taken(costs[i], right, length) > 1.02)
                    fail_msg("drafts of %g steps, %u%% right, in replies of %u", costs[i], right, length);
}

static void drafts_that_pay_go_on(void **state) {
    (void)state;
    assert_true(time_taken(1.5, 100, 500) < 0.22); // eight tokens in a step and a half are 0.19
    assert_true(time_taken(1.5, 50, 500) < 0.45);  // and 4.5 are 0.33
}

static void shared_steps_are_not_timed(void **state) {
    (void)state;
    draft_budget budget = {0};
    for (uint32_t step = 0; step < 20; step++)
        draft_budget_note(&budget, 1, step, step);
    assert_true(draft_budget_match(&budget, 1) && !draft_budget_match(&budget, 2));
    draft_budget_note(&budget, 0, 0, 21);
    assert_false(draft_budget_match(&budget, 1));
}

static void a_stall_does_not_cancel_the_draft_that_steps_wait_for(void **state) {
    (void)state;
    draft_budget budget = {0};
    for (uint32_t step = 0; step < 20; step++)
        draft_budget_note(&budget, 1, step, step);
    draft_budget_spend(&budget, AHEAD);
    budget.holding_back = true;
    draft_budget_note(&budget, 1, 20, 30);
    assert_true(draft_budget_match(&budget, 1));
    budget.holding_back = false;
    assert_false(draft_budget_match(&budget, 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drafts_never_cost_two_percent),
        cmocka_unit_test(drafts_that_pay_go_on),
        cmocka_unit_test(shared_steps_are_not_timed),
        cmocka_unit_test(a_stall_does_not_cancel_the_draft_that_steps_wait_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
