#define _DEFAULT_SOURCE
#include "hub/platform.h"

#include <errno.h>
#include <stdlib.h>

#ifdef _WIN32

#include <direct.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

enum { WIDE_LENGTH = 4096 };

typedef struct wide {
    wchar_t data[WIDE_LENGTH];
} wide;

// Empty when it does not fit. Link targets need backslashes.
static const wchar_t *widen(const char *path, wide *buffer) {
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, buffer->data, WIDE_LENGTH))
        buffer->data[0] = L'\0';
    for (wchar_t *slash = wcschr(buffer->data, L'/'); slash; slash = wcschr(slash, L'/'))
        *slash = L'\\';
    return buffer->data;
}

bool platform_make_folder(const char *path) {
    return _wmkdir(widen(path, &(wide){0})) == 0;
}

bool platform_remove(const char *path) {
    return _wremove(widen(path, &(wide){0})) == 0;
}

bool platform_move(const char *from, const char *to) {
    errno = EACCES;
    return MoveFileExW(widen(from, &(wide){0}), widen(to, &(wide){0}), MOVEFILE_REPLACE_EXISTING);
}

bool platform_symlink(const char *target, const char *path) {
    const wchar_t *link = widen(path, &(wide){0});
    // Wine reports success, and makes nothing.
    bool made = CreateSymbolicLinkW(link, widen(target, &(wide){0}), SYMBOLIC_LINK_FLAG_ALLOW_UNPRIVILEGED_CREATE) &&
                GetFileAttributesW(link) != INVALID_FILE_ATTRIBUTES;
    errno = EPERM;
    return made;
}

double platform_modified(const char *path) {
    struct _stat64 status;
    return _wstat64(widen(path, &(wide){0}), &status) == 0 ? (double)status.st_mtime : 0;
}

bool platform_sync(FILE *file) {
    return fflush(file) == 0 && _commit(_fileno(file)) == 0;
}

bool platform_try_lock(FILE *file) {
    HANDLE handle = (HANDLE)_get_osfhandle(_fileno(file));
    return LockFile(handle, 0, 0, 1, 0) || GetLastError() != ERROR_LOCK_VIOLATION;
}

#else

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool platform_make_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

bool platform_remove(const char *path) {
    return unlink(path) == 0;
}

bool platform_move(const char *from, const char *to) {
    return rename(from, to) == 0;
}

bool platform_symlink(const char *target, const char *path) {
    return symlink(target, path) == 0;
}

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

double platform_modified(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec * 1e-9 : 0;
}

bool platform_sync(FILE *file) {
    return fflush(file) == 0 && (fsync(fileno(file)) == 0 || errno == EINVAL);
}

bool platform_try_lock(FILE *file) {
    return flock(fileno(file), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

#endif
