// What downloading asks of the operating system, beyond the library's needs. Paths are UTF-8; failures set errno.
#pragma once

#include "platform/platform.h"

bool platform_make_folder(const char *path);
bool platform_remove(const char *path);
// Atomic, and replaces `to`.
bool platform_move(const char *from, const char *to);
bool platform_symlink(const char *target, const char *path);
// When the file was last written, in seconds since 1970. Zero when there is none.
double platform_modified(const char *path);
// Waits until what was written is on the disk.
bool platform_sync(FILE *file);
// False while another process holds the lock. It ends when the file is closed. Where a file system has no locks,
// everyone gets it.
bool platform_try_lock(FILE *file);
