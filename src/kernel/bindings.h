// Maps a kernel's operands to bindings that browsers accept.
#pragma once

#include "kernel/kernel.h"

// Bindings start at multiples of 256 bytes. A buffer that is written is writable wherever it is bound, and its
// overlapping ranges share one binding. So do views of one tensor, to stay within the count.
bool kernel_choose_bindings(kernel *k, kernel_binding bindings[KERNEL_MAX_OPERANDS], uint32_t *count);
