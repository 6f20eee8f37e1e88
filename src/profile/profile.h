// Where the time of one step goes.
#pragma once

#include "profile/ceilings.h"
#include "session/runner.h"

// One dispatch, or the sum of those that run the same kernel.
typedef struct profile_entry {
    const char *kernel; // lasts as long as the runner
    uint32_t dispatches;
    double seconds;
    work_amount work;
    arithmetic_unit unit;
} profile_entry;

typedef struct step_profile {
    profile_entry *dispatches, *kernels;
    size_t dispatch_count, kernel_count;
    double host_seconds; // to queue and submit the step
    double seconds;      // from its first submit to its end, with no timestamps
} step_profile;

// A step of `sequences`, each with `tokens` tokens after `depth`; if there are several, one token each.
// It overwrites the cache. Free the profile even after a failure.
bool profile_step(runner *r, uint32_t sequences, uint32_t tokens, uint32_t depth, step_profile *profile,
                  gnl_error *error);
void step_profile_free(step_profile *profile);

// The share of the limit that the entry comes closer to.
typedef struct limit_share {
    double share;
    bool arithmetic; // else memory
} limit_share;

limit_share profile_share(const profile_entry *entry, const ceilings *limits);
