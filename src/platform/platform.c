#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#define _FILE_OFFSET_BITS 64
#include "platform/platform.h"

#ifndef _WIN32 // see platform_windows.c

#include <dirent.h>
#include <dlfcn.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

path_kind platform_path_kind(const char *path, uint64_t *bytes) {
    struct stat status;
    if (stat(path, &status) != 0)
        return PATH_MISSING;
    if (bytes)
        *bytes = (uint64_t)status.st_size;
    if (S_ISDIR(status.st_mode))
        return PATH_FOLDER;
    return S_ISREG(status.st_mode) ? PATH_FILE : PATH_OTHER;
}

text platform_full_path(const char *path) {
    text full = {0};
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    text_printf(&full, "%s%s%s", folder ? folder : "", folder ? "/" : "", path);
    free(folder);
    return full;
}

bool platform_read_link(const char *path, text *target) {
    char stored[4096];
    ssize_t length = readlink(path, stored, sizeof stored);
    if (length <= 0 || (size_t)length == sizeof stored)
        return false;
    text_append(target, stored, (size_t)length);
    return !target->failed;
}

FILE *platform_open(const char *path, const char *mode) {
    return fopen(path, mode);
}

bool platform_seek(FILE *file, uint64_t offset) {
    return offset <= INT64_MAX && fseeko(file, (off_t)offset, SEEK_SET) == 0;
}

bool platform_list(const char *folder, void (*visit)(void *user, const char *name), void *user) {
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(user, entry->d_name);
    closedir(listing);
    return true;
}

void platform_variable(const char *name, text *value) {
    const char *found = getenv(name);
    if (found)
        text_add(value, found);
}

double platform_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int64_t platform_local_time(void) {
    time_t now = time(NULL);
    struct tm local;
    return localtime_r(&now, &local) ? now + local.tm_gmtoff : now;
}

void platform_sleep(double seconds) {
    if (seconds <= 0) {
        sched_yield();
        return;
    }
    struct timespec delay = {.tv_sec = (time_t)seconds};
    delay.tv_nsec = (long)((seconds - (double)delay.tv_sec) * 1e9);
    nanosleep(&delay, NULL);
}

uint64_t platform_random(void) {
    uint64_t value = 0;
    return getentropy(&value, sizeof value) == 0 ? value : (uint64_t)(platform_seconds() * 1e9);
}

uint64_t platform_memory_bytes(void) {
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    char limit[32] = ""; // a number, or "max"
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "r");
    uint64_t allowed = file && fgets(limit, sizeof limit, file) ? strtoull(limit, NULL, 10) : 0;
    if (file)
        fclose(file);
    return allowed && allowed < bytes ? allowed : bytes;
}

unsigned platform_processors(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (unsigned)count : 1;
}

bool platform_may_have_gpu(void) {
#ifdef __linux__
    // A display may be served by a GPU that has no node here, as in a container.
    return platform_path_kind("/dev/dri", NULL) != PATH_MISSING ||
           platform_path_kind("/dev/nvidiactl", NULL) != PATH_MISSING ||
           platform_path_kind("/dev/dxg", NULL) != PATH_MISSING || getenv("DISPLAY") || getenv("WAYLAND_DISPLAY");
#else
    return true;
#endif
}

text platform_load_dxc(void) {
    return (text){0};
}

static void discard(const char *format, va_list arguments) {
    (void)format, (void)arguments;
}

// EGL and Mesa's Vulkan layer look for a Wayland display, and libwayland prints when there is no runtime folder, as
// under cron or in a container. In that state the program has no Wayland connection whose messages could be missed.
void platform_quiet_drivers(void) {
    const char *folder = getenv("XDG_RUNTIME_DIR");
    const char *display = getenv("WAYLAND_DISPLAY");
    if ((folder && folder[0] == '/') || (display && display[0] == '/') || getenv("WAYLAND_SOCKET"))
        return;
    void *wayland = dlopen("libwayland-client.so.0", RTLD_LAZY | RTLD_NODELETE);
    if (!wayland)
        return;
    void (*set_handler)(void (*)(const char *, va_list)) = NULL;
    *(void **)&set_handler = dlsym(wayland, "wl_log_set_handler_client");
    if (set_handler)
        set_handler(discard);
    dlclose(wayland);
}

#endif
