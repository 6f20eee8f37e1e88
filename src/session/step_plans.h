// The plans of a runner: which one takes a step, and its graph.
#pragma once

#include "session/runner.h"

// The smallest that takes so many rows.
step_plan plan_for_chunk(const runner *r, uint32_t rows, bool riders);
step_plan plan_for_spans(const runner *r, uint32_t rows, bool riders);
step_plan plan_for_rows(const runner *r, uint32_t rows, uint32_t depth);

static inline step_plan plan_for_sampler(const runner *r) {
    return (step_plan){.kind = PLAN_SAMPLE, .rows = r->rows};
}

// Builds it if need be.
const plan *runner_plan(runner *r, step_plan shape, gnl_error *error);
// True when the step takes its token and position from the sampler's state, and not from the host.
bool plan_reads_the_sampler(const runner *r, step_plan shape);
