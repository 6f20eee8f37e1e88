// Setting knobs by name.
#pragma once

#include "base/text.h"
#include "gpu/gpu.h"

// False when the device's limits forbid that candidate.
bool tuning_allows(const gpu_caps *caps, gpu_knob knob, uint32_t choice);
// KNOB_COUNT when there is none of that name.
gpu_knob tuning_find(span name, gnl_error *error);
// Changes nothing when it fails.
bool tuning_set(gpu_caps *caps, span name, uint64_t value, gnl_error *error);
// Applies `settings`, as gnl_device_set_tuning describes them. Changes nothing when it fails.
bool tuning_apply(gpu_caps *caps, const char *settings, gnl_error *error);
// True when `settings` start from the defaults, whatever came before.
bool tuning_is_off(const char *settings);
