#pragma once

#include "llvm.h"

// Rewrites a module, with the same meaning, into instructions that LLVM's fast instruction selector takes.
void outline_module(const llvm *l, void *module);
