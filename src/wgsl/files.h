// The .wgsl files under src/, embedded by the build.
#pragma once

typedef struct wgsl_file {
    const char *name, *source;
} wgsl_file;

// Ends with a NULL name.
extern const wgsl_file wgsl_files[];
