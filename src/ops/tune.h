#pragma once
#include <stdlib.h>
static inline uint32_t TUNE(const char *name, uint32_t value) {
    const char *set = getenv(name);
    return set ? (uint32_t)atoi(set) : value;
}
