// The profile of a benchmark's step: as JSON, as a table and as a trace.
#pragma once

#include "setup.h"

#include <jansson.h>

// Zero has measured nothing.
typedef struct profiler {
    struct ceilings *limits;
    json_t *events;      // of the trace
    double trace_length; // in seconds
} profiler;

// Each of the sequences has `tokens` tokens after `depth`.
typedef struct profiled_step {
    uint32_t sequences, tokens, depth;
} profiled_step;

// Profiles a step of the engine, or else of the session. Adds the profile's members to `result`, and its dispatches to
// the trace under `name`.
bool profiler_add(profiler *self, const setup *loaded, profiled_step step, const char *name, json_t *result,
                  gnl_error *error);
// Prints those members, if `result` has them.
void profiler_print(const json_t *result);
// In the Trace Event format, which Perfetto opens.
bool profiler_write_trace(const profiler *self, const char *path, gnl_error *error);
void profiler_free(profiler *self);
