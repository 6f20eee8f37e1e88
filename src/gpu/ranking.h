// Which adapter to use: pure functions over what the back ends report.
#pragma once

#include "gpu/spec.h"

enum { MAX_ADAPTERS = 64 };

#ifdef __linux__
#define NO_DEVICE_MESSAGE                                                                                              \
    "no GPU was found; install the Vulkan loader and your GPU's Vulkan driver. Mesa serves AMD and Intel, and its "    \
    "lavapipe runs on the CPU: 'apt install libvulkan1 mesa-vulkan-drivers', or 'dnf install vulkan-loader "           \
    "mesa-vulkan-drivers'. NVIDIA's comes with its own driver"
#else
#define NO_DEVICE_MESSAGE "no GPU was found; install or update your GPU's driver"
#endif

typedef struct candidate {
    gnl_adapter adapter;
    uint32_t listed; // its place in the order that the back ends gave
    bool failed;     // it would not open
} candidate;

// Finds the adapters that share a card, sorts by card and then by adapter, best first, and sets `card` and `id`.
// May be called again after more are appended.
void ranking_sort(candidate *candidates, size_t count);

// The best of the sorted candidates that matches and has not failed, or NULL.
candidate *ranking_pick(candidate *candidates, size_t count, const device_spec *spec);
// Why `picked` won. A static string.
const char *ranking_reason(const candidate *candidates, size_t count, const device_spec *spec, const candidate *picked);
// Whether OpenGL, which is slow to start, could improve on `picked` (or NULL), the pick of the other back ends.
bool ranking_needs_gl(const device_spec *spec, const candidate *picked);
// The error for a spec that matches nothing. It lists what exists.
void ranking_no_match(const candidate *candidates, size_t count, const device_spec *spec, gnl_error *error);
