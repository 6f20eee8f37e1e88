// Running one small kernel on a new device, to see whether it behaves as the others assume.
#pragma once

#include "gpu/gpu.h"

typedef struct probe_findings {
    bool lanes_differ; // from team.wgsl's assumption
    uint32_t lanes;    // 0 without subgroups
    bool cuts_loops;   // as older llvmpipe does, after 65,535 rounds of a thread
} probe_findings;

// Blocks. Fails only when the device does.
bool probe_device(gnl_device *device, probe_findings *findings, gnl_error *error);
