// Finds the fastest value of each knob on a device.
#pragma once

#include "tune/trial.h"

typedef enum search_verdict {
    VERDICT_KEPT,
    VERDICT_NO_FASTER, // by more than noise
    VERDICT_FAILED,    // it did not run, or gave wrong results
} search_verdict;

typedef struct search_result {
    gpu_knob knob;
    uint32_t value;
    search_verdict verdict;
    double speed;       // as a multiple of the best before it
    const char *detail; // why it failed
} search_result;

// Told of each candidate that changes a kernel. False ends the search, with the failure in `error`.
typedef bool search_callback(void *user, const search_result *result, gnl_error *error);

// Starts from the tuning of `caps`, and leaves the winners there. `wanted` has a bit for each knob to try.
bool search_knobs(random_layer *layer, gpu_caps *caps, uint32_t wanted, search_callback *report, void *user,
                  gnl_error *error);

enum { SEARCH_SAMPLES = 7 };

// Whether a candidate beats the best so far by more than noise, given its speeds as multiples of the other's.
bool search_is_clear_win(const double speeds[SEARCH_SAMPLES]);
