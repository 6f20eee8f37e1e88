// What every test program includes.
#pragma once

#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// Fails the test with the error's message unless `call` succeeds.
#define assert_ok(call, error)                                                                                         \
    do {                                                                                                               \
        if (!(call))                                                                                                   \
            fail_msg("%s: %s", #call, (error).message);                                                                \
    } while (0)

// The path of a file in ../shared. Skips the running test when it is absent. Valid until the next call.
const char *shared_path(const char *name);
// Fails the running test when the file cannot be read.
text read_whole_file(const char *path);

// A gnl_check_callback.
void print_check_failure(void *user, const char *name, bool passed, double error, const char *detail);

// SplitMix64.
uint64_t random_next(uint64_t *state);
uint32_t random_below(uint64_t *state, uint32_t bound);
// Uniform in [-1, 1).
float random_signed(uint64_t *state);
