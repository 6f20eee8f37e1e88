// Blocking on the GPU, for hosts that may.
#pragma once

#include "plan/replay.h"

// Lets time pass between two polls of a wait that began at `start`, from platform_seconds.
void wait_a_moment(const gnl_device *device, double start);
bool wait_for_room(gnl_device *device, gnl_error *error);
bool wait_until_idle(gnl_device *device, gnl_error *error);
// Submits the rest of the queue, and waits for it and its readback.
bool wait_for_replay(gnl_device *device, replay *queue, gnl_error *error);
