// The features and limits of real GPUs and browsers, as `limits` strings.
#pragma once

#include <stddef.h>

enum { MAX_PROFILES = 64 };

typedef struct profile {
    char name[80], limits[400];
} profile;

// What the WebGPU specification promises of every device, and of every device in compatibility mode.
extern const profile default_profile, compatibility_profile;

// Reads ../shared/adapters.json, or gives a few made-up profiles when that is absent. Returns their number.
size_t read_profiles(profile profiles[MAX_PROFILES]);
