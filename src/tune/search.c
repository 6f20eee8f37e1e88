#include "tune/search.h"

#include "base/numbers.h"
#include "gpu/tuning.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_GAIN 1.02
#define SAMPLE_SECONDS 0.003

enum { MAX_LOADS = 2 };

// The stages of a layer, for each of the loads that a knob serves.
typedef struct contestant {
    trial trials[MAX_LOADS][STAGE_COUNT];
} contestant;

typedef struct search {
    random_layer *layer;
    gpu_caps *caps;
    knob_use use;
    layer_load loads[MAX_LOADS];
    size_t load_count;
    contestant *best, *rival;
} search;

static void choose_loads(search *s, knob_use use) {
    // A long batch could keep a slow device busy until its watchdog ends it.
    uint32_t many = s->caps->pace == GPU_DISCRETE ? 512 : 128;
    const layer_load loads[][MAX_LOADS] = {
        [FOR_ONE_TOKEN] = {{1, 256}, {1, LAYER_MAX_DEPTH}},
        [FOR_FEW_TOKENS] = {{4, 256}, {16, 256}},
        [FOR_MANY_TOKENS] = {{many, 512}},
        [FOR_ANY_TOKENS] = {{1, 256}, {many, 512}},
    };
    s->use = use;
    for (s->load_count = 0; s->load_count < MAX_LOADS && loads[use][s->load_count].tokens; s->load_count++)
        s->loads[s->load_count] = loads[use][s->load_count];
}

static void leave(contestant *c) {
    for (size_t i = 0; i < MAX_LOADS; i++)
        for (size_t stage = 0; stage < STAGE_COUNT; stage++)
            if (c->trials[i][stage].run.device)
                trial_end(&c->trials[i][stage]);
    memset(c, 0, sizeof *c);
}

static bool has_failed(const contestant *c, gnl_error *error) {
    for (size_t i = 0; i < MAX_LOADS; i++) {
        for (const trial *t = c->trials[i]; t < c->trials[i] + STAGE_COUNT; t++) {
            if (!check_is_fine(&t->run)) {
                error_set(error, t->run.graph.error.status, "%s", t->run.graph.error.message);
                return true;
            }
        }
    }
    return false;
}

static void enter(const search *s, contestant *c, const gpu_caps *caps) {
    leave(c);
    for (size_t i = 0; i < s->load_count; i++)
        for (layer_stage stage = 0; stage < STAGE_COUNT && !has_failed(c, NULL); stage++)
            if (layer_has(&s->layer->shape, stage))
                trial_begin(&c->trials[i][stage], s->layer, caps, stage, s->loads[i]);
}

// Compares the results of the stages that the rival changes, and says whether there are any.
static bool compare_changes(const search *s) {
    bool changed = false;
    for (size_t i = 0; i < s->load_count; i++) {
        for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
            if (!trial_is_same(&s->rival->trials[i][stage], &s->best->trials[i][stage])) {
                trial_compare(&s->rival->trials[i][stage], &s->best->trials[i][stage]);
                changed = true;
            }
        }
    }
    return changed;
}

// Times the two in turns, so that a change of clock meets both. Each load that differs counts equally.
static double sample_speed(const search *s, bool rival_first) {
    double product = 1, loads = 0;
    for (size_t i = 0; i < s->load_count; i++) {
        double seconds[2] = {0};
        for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
            trial *pair[] = {&s->best->trials[i][stage], &s->rival->trials[i][stage]};
            for (int turn = 0; turn < 2 && !trial_is_same(pair[0], pair[1]); turn++)
                seconds[turn ^ rival_first] += trial_time(pair[turn ^ rival_first], SAMPLE_SECONDS);
        }
        if (seconds[1] > 0) {
            product *= seconds[0] / seconds[1];
            loads++;
        }
    }
    return pow(product, 1 / loads);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double sorted_at(const double speeds[SEARCH_SAMPLES], size_t place) {
    double sorted[SEARCH_SAMPLES];
    memcpy(sorted, speeds, sizeof sorted);
    qsort(sorted, SEARCH_SAMPLES, sizeof *sorted, ascending);
    return sorted[place];
}

bool search_is_clear_win(const double speeds[SEARCH_SAMPLES]) {
    double median = sorted_at(speeds, SEARCH_SAMPLES / 2);
    double noise = sorted_at(speeds, SEARCH_SAMPLES - 2) - sorted_at(speeds, 1);
    return median >= LEAST_GAIN && median - 1 > noise && sorted_at(speeds, 1) > 1;
}

static bool race(const search *s, double *speed) {
    double speeds[SEARCH_SAMPLES];
    sample_speed(s, false); // finds how many rounds fill a sample
    for (int i = 0; i < SEARCH_SAMPLES; i++)
        speeds[i] = sample_speed(s, i % 2);
    *speed = sorted_at(speeds, SEARCH_SAMPLES / 2);
    return search_is_clear_win(speeds);
}

static void keep_failure(void *fault, const char *name, bool passed, double error, const char *detail) {
    (void)error;
    if (!passed)
        error_set(fault, GNL_ERROR_DEVICE, "%s: %s", name, detail);
}

static bool meets_references(const search *s, const gpu_caps *caps, gnl_error *fault) {
    check_suite suite = {.device = s->layer->device, .caps = *caps, .report = keep_failure, .user = fault};
    for (knob_use use = FOR_ONE_TOKEN; use <= FOR_MANY_TOKENS; use++)
        if (s->use == use || s->use == FOR_ANY_TOKENS)
            check_tuned(&suite, use, s->layer->shape.format);
    return suite.failures == 0;
}

// False when it changes no kernel. A winner takes the place of the best.
static bool try_candidate(search *s, uint32_t choice, search_result *result, gnl_error *fault) {
    gpu_caps caps = *s->caps;
    gpu_choose(&caps, result->knob, choice);
    result->value = gpu_tuned(&caps, result->knob);
    result->verdict = VERDICT_FAILED;
    enter(s, s->rival, &caps);
    if (!has_failed(s->rival, fault) && !compare_changes(s))
        return false;
    bool faster = !has_failed(s->rival, fault) && race(s, &result->speed);
    if (has_failed(s->rival, fault) || (faster && !meets_references(s, &caps, fault)))
        return true;
    result->verdict = faster ? VERDICT_KEPT : VERDICT_NO_FASTER;
    if (faster) {
        contestant *beaten = s->best;
        s->best = s->rival;
        s->rival = beaten;
        *s->caps = caps;
    }
    return true;
}

static bool search_knob(search *s, gpu_knob knob, search_callback *report, void *user, gnl_error *error) {
    if (s->load_count == 0 || s->use != gpu_knobs[knob].use) {
        leave(s->rival);
        choose_loads(s, gpu_knobs[knob].use);
        enter(s, s->best, s->caps);
    }
    for (uint32_t choice = 0, first = s->caps->tuning.choices[knob]; choice < knob_candidate_count(knob); choice++) {
        gnl_error fault = {0};
        search_result result = {.knob = knob, .detail = fault.message};
        if (has_failed(s->best, error))
            return false;
        if (choice == first || !tuning_allows(s->caps, knob, choice) || !try_candidate(s, choice, &result, &fault))
            continue;
        if (!gpu_poll(s->layer->device, error) || !report(user, &result, error))
            return false;
    }
    return !has_failed(s->best, error);
}

bool search_knobs(random_layer *layer, gpu_caps *caps, uint32_t wanted, search_callback *report, void *user,
                  gnl_error *error) {
    _Static_assert(KNOB_COUNT <= 32, "`wanted` has a bit for each knob");
    contestant *both = calloc(2, sizeof *both);
    if (!both)
        return FAIL_MEMORY(error);
    search s = {.layer = layer, .caps = caps, .best = &both[0], .rival = &both[1]};
    bool fine = true;
    for (gpu_knob knob = 0; fine && knob < KNOB_COUNT; knob++)
        fine = !(wanted >> knob & 1) || search_knob(&s, knob, report, user, error);
    leave(&both[0]);
    leave(&both[1]);
    free(both);
    return fine;
}
