#include "hub/cache.h"

#include "hub/platform.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

bool is_hex_digest(const char *string, size_t digits) {
    return string && strspn(string, "0123456789abcdef") == digits && !string[digits];
}

const char *cache_snapshot(hub_job *job, const char *commit, const char *name) {
    return job_format(job, "%s/snapshots/%s%s%s", job->folder, commit, *name ? "/" : "", name);
}

const char *cache_tree(hub_job *job, const char *commit) {
    return job_format(job, "%s/trees/%s.json", job->folder, commit);
}

bool cache_has_size(const char *path, uint64_t bytes) {
    uint64_t found = 0;
    return platform_path_kind(path, &found) == PATH_FILE && found == bytes;
}

const char *cache_ref(hub_job *job, const char *name) {
    const char *commit = cache_read_text(job, job_format(job, "%s/refs/%s", job->folder, name));
    return is_hex_digest(commit, SHA1_DIGITS) ? commit : NULL;
}

const char *cache_read_text(hub_job *job, const char *path) {
    uint64_t bytes = 0;
    if (platform_path_kind(path, &bytes) != PATH_FILE || bytes > MAX_JSON_BYTES)
        return NULL;
    char *contents = arena_alloc(&job->strings, (size_t)bytes + 1, 1);
    FILE *file = contents ? platform_open(path, "rb") : NULL;
    if (!file)
        return NULL;
    size_t length = fread(contents, 1, (size_t)bytes, file);
    fclose(file);
    while (length && strchr(" \t\r\n", contents[length - 1]))
        contents[--length] = '\0';
    if (strncmp(contents, "\xef\xbb\xbf", 3) == 0)
        contents += 3;
    return contents + strspn(contents, " \t\r\n");
}

json_t *cache_read_json(hub_job *job, const char *path) {
    const char *contents = cache_read_text(job, path);
    return contents ? json_loads(contents, 0, NULL) : NULL;
}

bool cache_write_failed(hub_job *job, const char *path) {
    // A file system that takes no new files, such as /proc, answers as if the folder were missing.
    const char *cause = errno == ENOENT ? "its folder takes no new files" : strerror(errno);
    return FAIL(job->error, GNL_ERROR_IO,
                "the cache is not writable: cannot write %s (%s); make room or allow it, or set %s to another folder",
                path, cause, job->cache_variable);
}

static bool make_parents(hub_job *job, const char *path) {
    // The start of a Windows path can be neither seen nor made, so only a failure below a real folder counts.
    bool in_folder = false;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = slash == path ? "/" : job_format(job, "%.*s", (int)(slash - path), path);
        platform_make_folder(folder);
        int cause = errno == EEXIST ? ENOTDIR : errno;
        bool is_folder = platform_path_kind(folder, NULL) == PATH_FOLDER;
        errno = cause;
        if (!is_folder && (in_folder || cause == EACCES || cause == EROFS))
            return cache_write_failed(job, folder);
        in_folder = is_folder;
    }
    return true;
}

FILE *cache_open(hub_job *job, const char *path, const char *mode) {
    if (!make_parents(job, path))
        return NULL;
    FILE *file = platform_open(path, mode);
    if (!file)
        cache_write_failed(job, path);
    return file;
}

bool cache_write_text(hub_job *job, const char *path, const char *contents) {
    // Not beside the file, where other clients would take it for a branch.
    const char *draft = job_format(job, "%s/blobs/%016" PRIx64 ".incomplete", job->folder, platform_random());
    FILE *file = make_parents(job, path) ? cache_open(job, draft, "wb") : NULL;
    if (!file)
        return false;
    bool written = (fputs(contents, file) >= 0 && platform_sync(file)) || cache_write_failed(job, path);
    bool closed = fclose(file) == 0;
    if (written && ((closed && platform_move(draft, path)) || cache_write_failed(job, path)))
        return true;
    platform_remove(draft);
    return false;
}

bool cache_link(hub_job *job, const char *commit, const char *name, const char *hash) {
    const char *path = cache_snapshot(job, commit, name);
    const char *target = job_format(job, "../../blobs/%s", hash);
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
        target = job_format(job, "../%s", target);
    if (!make_parents(job, path))
        return false;
    platform_remove(path);
    if (platform_symlink(target, path))
        return true;
    // Where there are no links, the snapshot holds the file itself.
    bool no_links = errno == EPERM || errno == ENOTSUP || errno == ENOSYS;
    return (no_links && platform_move(job_format(job, "%s/blobs/%s", job->folder, hash), path)) ||
           cache_write_failed(job, path);
}
