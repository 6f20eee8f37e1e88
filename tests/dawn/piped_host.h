// web/core/host.h for a native program: each call is a line of JSON on standard output, which host.mjs carries out on
// Dawn. Unlike the wasm module, such a program can wait for a result, as the kernel checks do.
#pragma once

#include "gpu/gpu.h"

enum { PIPED_ARGUMENTS = 9 };

// `arguments` are the first that host.mjs starts the program with. The device counts as a discrete GPU.
gnl_device *piped_open(char **arguments, gnl_error *error);
