// Declares a kernel's buffers, and the functions through which it reaches its tensors.
#pragma once

#include "kernel/kernel.h"

// Every operand gets kernel/access.wgsl. It also gets kernel/strided/elements.wgsl when its type or layout needs that,
// or the kernel's body calls one of its functions.
void kernel_add_accessors(kernel *k, text *source, kernel_binding *bindings, uint32_t binding_count);
