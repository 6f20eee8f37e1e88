// Blocking on the GPU, for hosts that may.
#pragma once

#include "gpu/native/polling.h"
#include "plan/replay.h"

bool wait_for_room(gnl_device *device, gnl_error *error);
// Submits the rest of the queue, and waits for it and its readback.
bool wait_for_replay(gnl_device *device, replay *queue, gnl_error *error);
