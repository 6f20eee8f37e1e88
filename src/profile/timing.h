// Times dispatches with timestamp queries.
#pragma once

#include "plan/replay.h"

// Writes the seconds of each dispatch in the queue: its best of a few rounds, as the first includes warming up.
bool time_dispatches(gnl_device *device, const replay *queue, double *seconds, gnl_error *error);
