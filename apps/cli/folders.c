#define _DEFAULT_SOURCE
#include "folders.h"

#include "base/array.h"
#include "base/numbers.h"
#include "platform/platform.h"

#include <stdlib.h>
#include <uv.h>

static void add_name(void *user, const char *name) {
    folder_listing *listing = user;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return;
    text copy = {0};
    text_add(&copy, name);
    if (!copy.failed && ARRAY_RESERVE(listing->names, listing->capacity, listing->count + 1)) {
        listing->names[listing->count++] = copy.data;
    } else {
        listing->failed = true;
        text_free(&copy);
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool folder_list(const char *path, folder_listing *listing, gnl_error *error) {
    platform_list(path, add_name, listing);
    if (listing->count)
        qsort((void *)listing->names, listing->count, sizeof *listing->names, compare_names);
    return !listing->failed || FAIL_MEMORY(error);
}

void folder_listing_free(folder_listing *listing) {
    for (size_t i = 0; i < listing->count; i++)
        free(listing->names[i]);
    free((void *)listing->names);
}

static uv_stat_t status_of(const char *path) {
    uv_fs_t request;
    uv_stat_t status = uv_fs_lstat(NULL, &request, path, NULL) == 0 ? request.statbuf : (uv_stat_t){0};
    uv_fs_req_cleanup(&request);
    return status;
}

typedef struct folder_walk {
    const char *folder;
    uint64_t bytes;
} folder_walk;

static void add_bytes(void *user, const char *name) {
    folder_walk *walk = user;
    text path = {0};
    text_printf(&path, "%s/%s", walk->folder, name);
    if (!path.failed && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
        walk->bytes += folder_bytes(path.data);
    text_free(&path);
}

uint64_t folder_bytes(const char *path) {
    uv_stat_t status = status_of(path);
    folder_walk walk = {path, (status.st_mode & S_IFMT) == S_IFREG ? status.st_size : 0};
    if ((status.st_mode & S_IFMT) == S_IFDIR)
        platform_list(path, add_bytes, &walk);
    return walk.bytes;
}

static bool remove_entries(const char *folder, gnl_error *error) {
    folder_listing listing = {0};
    text path = {0};
    bool fine = folder_list(folder, &listing, error);
    for (size_t i = 0; fine && i < listing.count; i++) {
        text_truncate(&path, 0);
        text_printf(&path, "%s/%s", folder, listing.names[i]);
        fine = path.failed ? FAIL_MEMORY(error) : folder_remove(path.data, error);
    }
    text_free(&path);
    folder_listing_free(&listing);
    return fine;
}

bool folder_remove(const char *path, gnl_error *error) {
    bool is_folder = (status_of(path).st_mode & S_IFMT) == S_IFDIR;
    if (is_folder && !remove_entries(path, error))
        return false;
    uv_fs_t request;
    int refusal = (is_folder ? uv_fs_rmdir : uv_fs_unlink)(NULL, &request, path, NULL);
    uv_fs_req_cleanup(&request);
    return refusal == 0 || refusal == UV_ENOENT ||
           FAIL(error, GNL_ERROR_IO, "cannot remove %s: %s; close the programs that use it, and check its permissions",
                path, uv_strerror(refusal));
}

bool path_resolve(const char *path, text *resolved) {
    uv_fs_t request;
    bool found = uv_fs_realpath(NULL, &request, path, NULL) == 0;
    if (found)
        text_add(resolved, request.ptr);
    uv_fs_req_cleanup(&request);
    return found && !resolved->failed;
}

size_words size_in_words(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    size_words words;
    snprintf(words.text, sizeof words.text, "%.1f %s", size, units[unit]);
    return words;
}
