#define _DEFAULT_SOURCE
#include "support/testing.h"

#include "platform/platform.h"

#include <stdlib.h>

// No test may see the tuning that the user has stored.
__attribute__((constructor)) static void ignore_stored_tuning(void) {
    static char setting[] = "GUNNEL_TUNING=off";
    putenv(setting);
}

const char *shared_path(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/../shared/%s", PROJECT_ROOT, name);
    if (platform_path_kind(path, NULL) == PATH_MISSING) {
        print_message("../shared/%s is absent\n", name);
        skip();
    }
    return path;
}

text read_whole_file(const char *path) {
    text contents = {0};
    FILE *file = platform_open(path, "rb");
    if (!file) {
        fail_msg("cannot read %s", path);
        return contents;
    }
    char chunk[65536];
    while (!feof(file) && !ferror(file))
        text_append(&contents, chunk, fread(chunk, 1, sizeof chunk, file));
    fclose(file);
    return contents;
}

uint64_t random_next(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

uint32_t random_below(uint64_t *state, uint32_t bound) {
    return (uint32_t)(random_next(state) % bound);
}

float random_signed(uint64_t *state) {
    return (float)(random_next(state) >> 40) / (float)(1 << 23) - 1;
}

void print_check_failure(void *user, const char *name, bool passed, double error, const char *detail) {
    (void)user, (void)error;
    if (!passed)
        print_error("%s: %s\n", name, detail);
}
