// A device with one small kernel, for tests of the GPU interface itself.
#pragma once

#include "gpu/gpu.h"
#include "support/testing.h"

enum { RIG_WORDS = 256, RIG_BYTES = RIG_WORDS * 4 };

typedef struct gpu_rig {
    gnl_device *device;
    gpu_range ranges[2];
    gpu_dispatch steps[2]; // each adds one: the first from range 0 to range 1, the second back
    gpu_readback *readback;
    text log; // a line per message; warnings start with "!"
} gpu_rig;

// Fails the running test unless it opens. The rig must stay where it is.
void rig_open(gpu_rig *rig, gnl_device_desc desc);
void rig_close(gpu_rig *rig);
// Both steps, then range 0 into the readback.
gpu_work rig_work(const gpu_rig *rig);
// Polls until nothing is in flight.
bool rig_wait(const gpu_rig *rig, gnl_error *error);
// Runs the work on known values, and fails the running test unless the result is right.
void rig_assert_computes(const gpu_rig *rig);
// Skips the running test when nothing matches the spec.
void rig_need(const char *spec);

#define assert_contains(string, part)                                                                                  \
    do {                                                                                                               \
        if (!strstr(string, part))                                                                                     \
            fail_msg("'%s' lacks '%s'", string, part);                                                                 \
    } while (0)

// The call fails with this status, and a message that holds `part`.
#define assert_refused(call, error, wanted, part)                                                                      \
    do {                                                                                                               \
        assert_false(call);                                                                                            \
        assert_contains((error).message, part);                                                                        \
        assert_int_equal((error).status, wanted);                                                                      \
    } while (0)
