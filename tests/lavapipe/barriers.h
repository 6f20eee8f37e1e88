#pragma once

#include "llvm.h"

#include <stdbool.h>

// Does the work of LLVM's coroutine passes. False, with the meaning unchanged, unless the module has a coroutine of the
// shape that Mesa gives a compute shader.
bool lower_barriers(const llvm *l, void *module, void *machine, void *options);
