#include "gpu/tuning.h"

#include "base/numbers.h"
#include "gpu/words.h"

enum { SHOWN_LENGTH = 80 };

bool tuning_allows(const gpu_caps *caps, gpu_knob knob, uint32_t choice) {
    const knob_desc *desc = &gpu_knobs[knob];
    return choice == 0 || !desc->counts_threads || desc->candidates[choice] <= caps->max_threads;
}

static bool choose(gpu_caps *caps, gpu_knob knob, uint64_t value, gnl_error *error) {
    const knob_desc *desc = &gpu_knobs[knob];
    uint32_t choice = 0, count = knob_candidate_count(knob);
    while (choice < count && desc->candidates[choice] != value)
        choice++;
    if (choice == count) {
        text known = {0};
        for (uint32_t i = 0; i < count; i++)
            text_printf(&known, "%s%u", i ? ", " : "", desc->candidates[i]);
        error_set(error, GNL_ERROR_ARGUMENT, "%s takes one of %s", desc->name, text_string(&known));
        text_free(&known);
        return false;
    }
    if (!tuning_allows(caps, knob, choice))
        return FAIL(error, GNL_ERROR_LIMIT, "%s=%u is more than the %u threads that the device allows", desc->name,
                    desc->candidates[choice], caps->max_threads);
    gpu_choose(caps, knob, choice);
    return true;
}

gpu_knob tuning_find(span name, gnl_error *error) {
    for (gpu_knob knob = 0; knob < KNOB_COUNT; knob++)
        if (words_equal(name, span_of(gpu_knobs[knob].name)))
            return knob;
    error_set(error, GNL_ERROR_ARGUMENT, "there is no knob '%.*s'; 'gunnel tune --show' lists them",
              (int)MIN(name.length, SHOWN_LENGTH), name.data);
    return KNOB_COUNT;
}

bool tuning_set(gpu_caps *caps, span name, uint64_t value, gnl_error *error) {
    gpu_knob knob = tuning_find(name, error);
    return knob != KNOB_COUNT && choose(caps, knob, value, error);
}

static span take_item(const char **rest) {
    span item = {*rest, strcspn(*rest, ",")};
    *rest += item.length + (item.data[item.length] == ',');
    return words_trim(item);
}

bool tuning_is_off(const char *settings) {
    while (*settings)
        if (words_equal(take_item(&settings), span_of("off")))
            return true;
    return false;
}

static bool apply_item(gpu_caps *caps, span item, gnl_error *error) {
    const char *equals = memchr(item.data, '=', item.length);
    size_t before = equals ? (size_t)(equals - item.data) : 0;
    span digits = equals ? words_trim((span){equals + 1, item.length - before - 1}) : span_of("");
    uint64_t value = 0;
    if (!words_take_number(&digits, &value) || digits.length > 0)
        return FAIL(error, GNL_ERROR_ARGUMENT, "cannot read the tuning '%.*s'; write off, or KNOB=NUMBER",
                    (int)MIN(item.length, SHOWN_LENGTH), item.data);
    return tuning_set(caps, words_trim((span){item.data, before}), value, error);
}

bool tuning_apply(gpu_caps *caps, const char *settings, gnl_error *error) {
    gpu_caps changed = *caps;
    bool off = tuning_is_off(settings);
    for (gpu_knob knob = 0; off && knob < KNOB_COUNT; knob++)
        gpu_choose(&changed, knob, 0);
    while (*settings) {
        span item = take_item(&settings);
        if (item.length > 0 && !words_equal(item, span_of("off")) && !apply_item(&changed, item, error))
            return false;
    }
    *caps = changed;
    return true;
}
