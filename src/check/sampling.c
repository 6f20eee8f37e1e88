// The sampler: the tokens it draws, against the distribution that its settings call for.
#include "base/numbers.h"
#include "check/check.h"
#include "sampler/sampler.h"

#include <math.h>
#include <stdlib.h>

enum { DRAWS = 200, PEAKS = 12 };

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

static void draw(check *c, gpu_range state, sampler_state start, uint32_t vocabulary, uint32_t *counts) {
    for (uint32_t i = 0; i < DRAWS && check_is_fine(c); i++) {
        start.position = i;
        gpu_write(c->device, state, &start, &c->graph.error);
        check_run(c, 1);
        const sampler_state *end = check_download(c, state);
        if (end && end->finite && end->position == i + 1 && end->token < vocabulary &&
            end->recent[(i + 1) % SAMPLER_RECENT] == end->token)
            counts[end->token]++;
    }
}

static void run_case(check_suite *suite, const char *name, uint32_t vocabulary, gnl_sampling sampling) {
    check c = check_begin(suite);
    float *logits = check_random(&c, vocabulary, 4);
    chance *chances = check_array(&c, vocabulary, sizeof *chances);
    uint32_t *counts = check_array(&c, vocabulary, sizeof *counts);
    sampler_settings settings;
    if (logits && chances && counts && sampler_settings_from(&sampling, &settings, &c.graph.error)) {
        int32_t peaks[PEAKS];
        for (uint32_t i = 0; i < PEAKS; i++) {
            peaks[i] = (int32_t)(i ? check_random_bits(&c) % vocabulary : vocabulary - 1);
            logits[peaks[i]] = 11 - 0.25F * (float)i;
        }
        logits[1] = -INFINITY;
        for (uint32_t token = 0; token < vocabulary; token++)
            chances[token] = (chance){token, logits[token]};
        for (size_t i = 0; i < 2; i++)
            chances[peaks[i]].value = logits[peaks[i]] / settings.penalty;
        gpu_range state = check_memory(&c, NULL, sizeof(sampler_state));
        sampler_build(check_floats(&c, logits, SHAPE(vocabulary)), check_memory(&c, &settings, sizeof settings), state);
        draw(&c, state, sampler_state_after(peaks, 2), vocabulary, counts);
        judge(&c, chances, reference_chances(chances, vocabulary, &sampling), counts);
    }
    check_end(suite, &c, "sampling, %s", name);
}

void check_sampling(check_suite *suite) {
    run_case(suite, "greedy", 40001, (gnl_sampling){0});
    run_case(suite, "greedy with a repeat penalty", 40001, (gnl_sampling){.repeat_penalty = 1.3F});
    run_case(suite, "top-k and top-p", 40001, (gnl_sampling){.temperature = 2, .top_k = 7, .top_p = 0.6F, .seed = 5});
    run_case(suite, "temperature", 1001, (gnl_sampling){.temperature = 0.6F, .seed = 6});
    run_case(suite, "a wide top-k", 1001, (gnl_sampling){.temperature = 50, .top_k = 300, .seed = 7});
    run_case(suite, "top-p", 1001, (gnl_sampling){.temperature = 1.5F, .top_p = 0.4F, .seed = 8});
    run_case(suite, "min-p", 1001, (gnl_sampling){.temperature = 1, .min_p = 0.4F, .seed = 9});
}
