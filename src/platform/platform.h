// Everything the library asks of the operating system. Paths are UTF-8.
#pragma once

#include "base/text.h"

#include <stdio.h>

typedef enum path_kind { PATH_MISSING, PATH_FILE, PATH_FOLDER, PATH_OTHER } path_kind;

// Follows links. `bytes` may be NULL.
path_kind platform_path_kind(const char *path, uint64_t *bytes);
// Appends what a symbolic link holds. False when `path` is none, and on Windows.
bool platform_read_link(const char *path, text *target);
// A path to the same place that holds when the working folder changes. Links stay as they are.
text platform_full_path(const char *path);
// As fopen.
FILE *platform_open(const char *path, const char *mode);
bool platform_seek(FILE *file, uint64_t offset);
// Calls `visit` with the name of each entry. False when the folder cannot be read.
bool platform_list(const char *folder, void (*visit)(void *user, const char *name), void *user);

#ifdef _WIN32
#define HOME_VARIABLE "USERPROFILE"
#else
#define HOME_VARIABLE "HOME"
#endif

// Appends the environment variable's value, if it has one.
void platform_variable(const char *name, text *value);

// On a monotonic clock.
double platform_seconds(void);
// Since 1970, in the local time zone.
int64_t platform_local_time(void);
// Zero only yields the processor.
void platform_sleep(double seconds);
uint64_t platform_random(void);
// The machine's memory, or its container's limit if that is less.
uint64_t platform_memory_bytes(void);
unsigned platform_processors(void);

// False only when the system certainly has no GPU, so that slow back ends need not be asked.
bool platform_may_have_gpu(void);
// Loads Direct3D's DXC shader compiler from the program's folder, and returns the full path of dxcompiler.dll.
// Empty when it is not there, and on other systems.
text platform_load_dxc(void);
// Keeps graphics drivers from writing to stderr as they start.
void platform_quiet_drivers(void);
