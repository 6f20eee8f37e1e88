// The profile of a benchmark's step: as JSON, as a table and as a trace.
#pragma once

#include "profile/profile.h"

#include <jansson.h>

// Zero has measured nothing.
typedef struct profiler {
    ceilings limits;
    json_t *events;      // of the trace
    double trace_length; // in seconds
} profiler;

// Adds the profile's members to `result`, and its dispatches to the trace under `name`.
bool profiler_add(profiler *self, gnl_device *device, const step_profile *profile, const char *name, json_t *result,
                  gnl_error *error);
// Prints those members, if `result` has them.
void profiler_print(const json_t *result);
// In the Trace Event format, which Perfetto opens.
bool profiler_write_trace(const profiler *self, const char *path, gnl_error *error);
