// Proof that a submit's kernels ran to their end, for devices that pass unfinished work off as done: Metal signals a
// command buffer that it aborted, and older llvmpipe silently ends long loops.
#pragma once

#include "base/text.h"
#include "gpu/driver.h"
#include "gpu/gpu.h"

typedef struct receipts receipts;

// From now on each submit gets one. With `for_loops`, each shader also gets one more binding.
bool receipts_start(gnl_device *device, bool for_loops, gnl_error *error);
// Once nothing is in flight, or the device is dead.
void receipts_stop(gnl_device *device);

// That binding, or NULL when there is none.
const driver_range *receipts_binding(const gnl_device *device);
// Appends the shader with a check at the end of `main`, which must be its last entry point and not return early.
void receipts_add_loop_check(const gpu_shader *shader, text *source);

// Adds the receipt to the next submit. Its dispatches are device->encoded, which has room for one more.
bool receipts_request(gnl_device *device, driver_work *work, gnl_error *error);
// Reads those of finished submits, and records the device's failure if one is wrong.
void receipts_check(gnl_device *device);
