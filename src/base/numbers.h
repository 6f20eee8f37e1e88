// Integer helpers, with checked arithmetic for sizes that come from files.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#undef MIN // <sys/param.h> has the same two
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))
#define MIB ((uint64_t)1 << 20)

// Both return false on overflow.
static inline bool checked_add(uint64_t a, uint64_t b, uint64_t *sum) {
    *sum = a + b;
    return *sum >= a;
}

static inline bool checked_multiply(uint64_t a, uint64_t b, uint64_t *product) {
    *product = a * b;
    return a == 0 || b <= UINT64_MAX / a;
}

// The least power of two that is not below `value`, which is at most 2^31.
static inline uint32_t power_of_two_above(uint32_t value) {
    uint32_t power = 1;
    while (power < value)
        power *= 2;
    return power;
}
