#define _DEFAULT_SOURCE
#include "native/platform_link.h"

#ifdef _WIN32

bool platform_read_link(const char *path, text *target) {
    (void)path;
    (void)target;
    return false;
}

#else

#include <unistd.h>

bool platform_read_link(const char *path, text *target) {
    char stored[4096];
    ssize_t length = readlink(path, stored, sizeof stored);
    if (length <= 0 || (size_t)length == sizeof stored)
        return false;
    text_append(target, stored, (size_t)length);
    return !target->failed;
}

#endif
