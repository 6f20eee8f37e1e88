// The sampler: the tokens it draws, against the distribution that its settings call for.
#include "base/numbers.h"
#include "check/check.h"
#include "sampler/sampler.h"

#include <math.h>
#include <stdlib.h>

// The last row has no target, and each of the others has a slot of its own.
enum { DRAWS = 200, PEAKS = 12, ROWS = 5, SLOTS = ROWS - 1 };

typedef struct chance {
    uint32_t token;
    double value;
} chance;

static int likelier_first(const void *a, const void *b) {
    const chance *left = a, *right = b;
    if (left->value != right->value)
        return left->value < right->value ? 1 : -1;
    return left->token < right->token ? -1 : 1;
}

// Sorts `chances`, which hold logits, turns them into probabilities, and returns how many the filters keep.
static size_t reference_chances(chance *chances, size_t count, const gnl_sampling *s) {
    qsort(chances, count, sizeof *chances, likelier_first);
    size_t kept = s->top_k ? MIN(s->top_k, count) : count;
    kept = s->temperature == 0 ? 1 : kept;
    double top = chances[0].value, total = 0, sum = 0;
    for (size_t i = 0; i < kept; i++)
        total += chances[i].value = exp((chances[i].value - top) / fmax(s->temperature, 1e-6));
    size_t end = 0;
    while (end < kept && chances[end].value >= s->min_p && (s->top_p == 0 || sum < s->top_p * total))
        sum += chances[end++].value;
    for (size_t i = 0; i < end; i++)
        chances[i].value /= sum;
    return end;
}

// Each token must be one that was kept, and each likely one must come up about as often as it should.
static void judge(check *c, const chance *chances, size_t kept, const uint32_t *counts) {
    uint32_t allowed = 0;
    for (size_t i = 0; i < kept; i++) {
        double p = chances[i].value, miss = fabs(counts[chances[i].token] - p * DRAWS);
        allowed += counts[chances[i].token];
        c->worst = fmax(c->worst, miss / DRAWS);
        if (p > 0.02 && miss > 4 * sqrt(DRAWS * p * (1 - p)) + 1e-6)
            (void)GRAPH_FAIL(&c->graph, GNL_ERROR_DEVICE, "token %u came up %u times in %d, with a chance of %g",
                             chances[i].token, counts[chances[i].token], DRAWS, p);
    }
    if (allowed != DRAWS)
        (void)GRAPH_FAIL(&c->graph, GNL_ERROR_DEVICE, "%u draws were of tokens that the filters drop", DRAWS - allowed);
}

typedef struct sampling_case {
    const char *name;
    uint32_t vocabulary;
    gnl_sampling sampling;
    bool constrained; // by biases, penalties and a mask
} sampling_case;

// Every row has the same logits, with a few peaks. Returns the first row.
static float *build(check *c, sampler *s, int32_t peaks[PEAKS]) {
    size_t vocabulary = s->vocabulary;
    float *logits = check_random(c, vocabulary * ROWS, 4);
    if (!logits)
        return NULL;
    for (uint32_t i = 0; i < PEAKS; i++) {
        peaks[i] = (int32_t)(i ? check_random_bits(c) % vocabulary : vocabulary - 1);
        logits[peaks[i]] = 11 - 0.25F * (float)i;
    }
    logits[1] = -INFINITY;
    for (size_t row = 1; row < ROWS; row++)
        memcpy(logits + row * vocabulary, logits, vocabulary * sizeof *logits);
    s->settings = check_memory(c, NULL, s->settings.bytes);
    s->state = check_memory(c, NULL, s->state.bytes);
    s->results = check_memory(c, NULL, s->results.bytes);
    const uint32_t targets[ROWS] = {3, 2, 1, 0, SAMPLER_NO_TARGET};
    sampler_build(s, check_floats(c, logits, SHAPE(s->vocabulary, ROWS)), check_indices(c, targets, ROWS));
    return logits;
}

typedef struct constraints {
    gnl_bias bias;
    int32_t reply[3];
    uint32_t *mask;
} constraints;

static constraints constrain(check *c, const int32_t *peaks, sampler_settings *settings, chance *chances,
                             size_t count) {
    constraints s = {
        {peaks[9], 2}, {peaks[2], peaks[3], peaks[2]}, check_array(c, CEIL_DIV(count, 32), sizeof *s.mask)};
    settings->adjusted = settings->masked = true;
    settings->presence = 0.5F;
    settings->frequency = 0.75F;
    chances[peaks[9]].value += 2;
    chances[peaks[2]].value -= 2;
    chances[peaks[3]].value -= 1.25;
    for (uint32_t token = 0; s.mask && token < count; token++) {
        bool allowed = token % 5 && token != (uint32_t)peaks[0];
        s.mask[token / 32] |= (uint32_t)allowed << token % 32;
        chances[token].value = allowed ? chances[token].value : -INFINITY;
    }
    return s;
}

// The state holds the first two peaks as its recent tokens.
static void draw(check *c, const sampler *s, sampler_settings settings, const constraints *rules, const int32_t *peaks,
                 uint32_t *counts) {
    gnl_error *error = &c->graph.error;
    for (uint32_t round = 0; round < DRAWS / SLOTS && check_is_fine(c); round++) {
        for (uint32_t slot = 0; slot < SLOTS; slot++, settings.seed[1]++) {
            sampler_write_settings(s, slot, &settings, rules->mask, error);
            sampler_write_state(s, slot, peaks, 2, error);
            if (settings.adjusted)
                sampler_write_adjustments(s, slot, &settings, &rules->bias, 1, rules->reply, 3, error);
        }
        check_run(c, ROWS);
        const uint32_t *tokens = check_download(c, s->results);
        const sampler_state *first_slot = check_download(c, (gpu_range){s->state.buffer, 0, sizeof *first_slot});
        if (!tokens || !first_slot || first_slot->position != 2 || first_slot->token != tokens[SLOTS - 1] ||
            first_slot->recent[2] != first_slot->token)
            continue;
        for (size_t row = 0; row < SLOTS; row++)
            if (tokens[row] < s->vocabulary)
                counts[tokens[row]]++;
    }
}

static void run_case(check_suite *suite, const sampling_case *test) {
    check c = check_begin(suite);
    uint32_t vocabulary = test->vocabulary;
    sampler s = sampler_lay_out(c.device, vocabulary, SLOTS, ROWS);
    int32_t peaks[PEAKS];
    const float *logits = build(&c, &s, peaks);
    chance *chances = check_array(&c, vocabulary, sizeof *chances);
    uint32_t *counts = check_array(&c, vocabulary, sizeof *counts);
    sampler_settings settings;
    if (logits && chances && counts && sampler_settings_from(&test->sampling, &settings, &c.graph.error)) {
        for (uint32_t token = 0; token < vocabulary; token++)
            chances[token] = (chance){token, logits[token]};
        for (size_t i = 0; i < 2; i++)
            chances[peaks[i]].value = logits[peaks[i]] / settings.penalty;
        const constraints rules =
            test->constrained ? constrain(&c, peaks, &settings, chances, vocabulary) : (constraints){0};
        draw(&c, &s, settings, &rules, peaks, counts);
        judge(&c, chances, reference_chances(chances, vocabulary, &test->sampling), counts);
    }
    check_end(suite, &c, "sampling, %s", test->name);
}

static void hand_on_tokens(check_suite *suite) {
    check c = check_begin(suite);
    sampler s = sampler_lay_out(c.device, 100, SLOTS, ROWS);
    s.state = check_memory(&c, NULL, s.state.bytes);
    for (int32_t slot = 0; slot < SLOTS && check_is_fine(&c); slot++)
        sampler_write_state(&s, (uint32_t)slot, &(int32_t){SLOTS - slot}, 1, &c.graph.error);
    const uint32_t given[] = {UINT32_MAX, 0, UINT32_MAX}, slots[] = {2, 1, 0};
    const float table[] = {10, 11, 12, 13, 14}, expected[] = {12, 10, 14};
    gnl_tensor *tokens = sampler_tokens(&s, check_indices(&c, given, 3), check_indices(&c, slots, 3));
    check_result(&c, op_get_rows(check_floats(&c, table, SHAPE(1, 5)), tokens, 0), expected, 0);
    check_end(suite, &c, "sampling, handing tokens on");
}

void check_sampling(check_suite *suite) {
    static const sampling_case cases[] = {
        {"greedy", 40001, .sampling.temperature = 0},
        {"greedy with a repeat penalty", 40001, .sampling.repeat_penalty = 1.3F},
        {"top-k and top-p", 40001, .sampling = {.temperature = 2, .top_k = 7, .top_p = 0.6F, .seed = 5}},
        {"temperature", 1001, .sampling = {.temperature = 0.6F, .seed = 6}},
        {"a wide top-k", 1001, .sampling = {.temperature = 50, .top_k = 300, .seed = 7}},
        {"top-p", 1001, .sampling = {.temperature = 1.5F, .top_p = 0.4F, .seed = 8}},
        {"min-p", 1001, .sampling = {.temperature = 1, .min_p = 0.4F, .seed = 9}},
        {"biases, penalties and a mask", 1001, {.temperature = 0.7F, .top_k = 8, .seed = 10}, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        run_case(suite, &cases[i]);
    hand_on_tokens(suite);
}
