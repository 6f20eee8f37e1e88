// platform.h on Windows, where paths must become UTF-16.
#define _CRT_RAND_S
#include "platform/platform.h"

#ifdef _WIN32

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>
#include <windows.h>

enum { LONGEST_PATH = 32768 };

// `first` and then `second`. Release it with free. NULL, with errno set, when it is not UTF-8.
static wchar_t *widen(const char *first, const wchar_t *second) {
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, first, -1, NULL, 0);
    wchar_t *wide = length > 0 ? malloc(((size_t)length + wcslen(second)) * sizeof *wide) : NULL;
    if (!wide) {
        errno = length > 0 ? ENOMEM : EILSEQ;
        return NULL;
    }
    MultiByteToWideChar(CP_UTF8, 0, first, -1, wide, length);
    return wcscat(wide, second);
}

// Empty on failure.
static text narrow(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *bytes = size > 0 ? malloc((size_t)size) : NULL;
    if (!bytes)
        return (text){0};
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, bytes, size, NULL, NULL);
    return (text){.data = bytes, .length = (size_t)size - 1, .capacity = (size_t)size};
}

// Opening the path follows links, which asking for its attributes would not.
path_kind platform_path_kind(const char *path, uint64_t *bytes) {
    wchar_t *wide = widen(path, L"");
    HANDLE file = wide ? CreateFileW(wide, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                                     OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL)
                       : INVALID_HANDLE_VALUE;
    free(wide);
    if (file == INVALID_HANDLE_VALUE) {
        errno = GetLastError() == ERROR_ACCESS_DENIED ? EACCES : ENOENT;
        return PATH_MISSING;
    }
    BY_HANDLE_FILE_INFORMATION facts = {0};
    bool on_disk = GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &facts);
    CloseHandle(file);
    if (bytes)
        *bytes = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    if (!on_disk)
        return PATH_OTHER;
    return facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? PATH_FOLDER : PATH_FILE;
}

bool platform_read_link(const char *path, text *target) {
    (void)path, (void)target;
    return false;
}

FILE *platform_open(const char *path, const char *mode) {
    wchar_t *wide_path = widen(path, L"");
    wchar_t *wide_mode = widen(mode, L"");
    FILE *file = wide_path && wide_mode ? _wfopen(wide_path, wide_mode) : NULL;
    free(wide_path);
    free(wide_mode);
    return file;
}

bool platform_seek(FILE *file, uint64_t offset) {
    return offset <= INT64_MAX && _fseeki64(file, (int64_t)offset, SEEK_SET) == 0;
}

bool platform_list(const char *folder, void (*visit)(void *user, const char *name), void *user) {
    wchar_t *pattern = widen(folder, L"\\*");
    WIN32_FIND_DATAW entry;
    HANDLE listing = pattern ? FindFirstFileW(pattern, &entry) : INVALID_HANDLE_VALUE;
    free(pattern);
    if (listing == INVALID_HANDLE_VALUE)
        return false;
    do {
        text name = narrow(entry.cFileName);
        if (name.length > 0 && strcmp(name.data, ".") != 0 && strcmp(name.data, "..") != 0)
            visit(user, name.data);
        text_free(&name);
    } while (FindNextFileW(listing, &entry));
    FindClose(listing);
    return true;
}

text platform_full_path(const char *path) {
    wchar_t *wide = widen(path, L""), *wide_full = wide ? _wfullpath(NULL, wide, 0) : NULL;
    text full = wide_full ? narrow(wide_full) : (text){0};
    free(wide_full);
    free(wide);
    return full;
}

void platform_variable(const char *name, text *value) {
    wchar_t *wide_name = widen(name, L"");
    const wchar_t *found = wide_name ? _wgetenv(wide_name) : NULL;
    text converted = found ? narrow(found) : (text){0};
    if (converted.length > 0)
        text_append(value, converted.data, converted.length);
    text_free(&converted);
    free(wide_name);
}

double platform_seconds(void) {
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

int64_t platform_local_time(void) {
    __time64_t now = _time64(NULL);
    struct tm local;
    return _localtime64_s(&local, &now) == 0 ? _mkgmtime64(&local) : now;
}

// Under a millisecond this only yields, since the shortest sleep can take 15.
void platform_sleep(double seconds) {
    Sleep(seconds > 0 ? (DWORD)(seconds * 1000) : 0);
}

uint64_t platform_random(void) {
    unsigned high = 0, low = 0;
    return rand_s(&high) == 0 && rand_s(&low) == 0 ? (uint64_t)high << 32 | low : (uint64_t)(platform_seconds() * 1e9);
}

uint64_t platform_memory_bytes(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : UINT64_MAX;
}

unsigned platform_processors(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwNumberOfProcessors;
}

bool platform_may_have_gpu(void) {
    return true;
}

// Leaves the library's full path in `path`, which holds that of another file in the same folder.
static bool load_beside(wchar_t *path, const wchar_t *name) {
    wchar_t *separator = wcsrchr(path, L'\\');
    if (!separator || (size_t)(separator + 1 - path) + wcslen(name) >= LONGEST_PATH)
        return false;
    wcscpy(separator + 1, name);
    return LoadLibraryExW(path, NULL, LOAD_WITH_ALTERED_SEARCH_PATH) != NULL;
}

// dxcompiler.dll asks for dxil.dll by name alone, so that is loaded first. Both stay loaded.
text platform_load_dxc(void) {
    wchar_t *path = calloc(LONGEST_PATH, sizeof *path);
    bool loaded = path && GetModuleFileNameW(NULL, path, LONGEST_PATH - 1) > 0 && load_beside(path, L"dxil.dll") &&
                  load_beside(path, L"dxcompiler.dll");
    text found = loaded ? narrow(path) : (text){0};
    free(path);
    return found;
}

void platform_quiet_drivers(void) {
}

#endif
