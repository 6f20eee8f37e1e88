// Where `gunnel tune` keeps what it found: a JSON file for each adapter. docs/tuning.md has the format.
#pragma once

#include "base/text.h"
#include "gpu/gpu.h"

// Empty when the user has no cache folder.
text tuning_store_path(const gnl_adapter *adapter);
// What the file should hold. Release it with free. NULL when memory runs out.
char *tuning_store_contents(const gnl_adapter *adapter, const gpu_caps *caps);
// Sets the knobs of a device that has just opened, from its file and then from GUNNEL_TUNING. Only the variable can
// make it fail: what is wrong with the file is logged and left out.
bool tuning_store_load(const gnl_adapter *adapter, gpu_caps *caps, const gnl_logger *log, gnl_error *error);
