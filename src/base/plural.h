// Counts in messages.
#pragma once

#include <stdint.h>

// For "%zu token%s".
static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
