#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#include "support/temp_folder.h"

#include "platform/platform.h"
#include "support/testing.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef _WIN32
#define mkdir(path, mode) mkdir(path)
#define symlink(target, path) ((void)(target), skip(), -1)
#define TEMP_VARIABLE "TEMP"
#else
#define TEMP_VARIABLE "TMPDIR"
#endif

static char *join(arena *names, const char *folder, const char *name) {
    size_t size = strlen(folder) + strlen(name) + 2;
    char *path = arena_alloc(names, size, 1);
    assert_non_null(path);
    snprintf(path, size, "%s/%s", folder, name);
    return path;
}

temp_folder temp_folder_create(void) {
    const char *root = getenv(TEMP_VARIABLE);
    char name[64];
    snprintf(name, sizeof name, "gunnel-test-%016llx", (unsigned long long)platform_random());
    temp_folder folder = {0};
    folder.path = join(&folder.names, root && *root ? root : "/tmp", name);
    assert_int_equal(mkdir(folder.path, 0700), 0);
    return folder;
}

const char *temp_path(temp_folder *folder, const char *name) {
    char *path = join(&folder->names, folder->path, name);
    for (char *slash = strchr(path + strlen(folder->path) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        assert_true(platform_path_kind(path, NULL) == PATH_FOLDER || mkdir(path, 0700) == 0);
        *slash = '/';
    }
    return path;
}

const char *temp_write(temp_folder *folder, const char *name, span bytes) {
    const char *path = temp_path(folder, name);
    write_whole_file(path, bytes);
    return path;
}

const char *temp_link(temp_folder *folder, const char *name, const char *target) {
    const char *path = temp_path(folder, name);
    assert_int_equal(symlink(target, path), 0);
    return path;
}

// Links go before anything looks through them.
static void remove_entry(void *user, const char *name) {
    temp_folder *parent = user;
    temp_folder entry = {0};
    entry.path = join(&entry.names, parent->path, name);
    if (unlink(entry.path) == 0)
        arena_free(&entry.names);
    else
        temp_folder_remove(&entry);
}

void temp_folder_remove(temp_folder *folder) {
    platform_list(folder->path, remove_entry, folder);
    assert_int_equal(rmdir(folder->path), 0);
    arena_free(&folder->names);
    folder->path = NULL;
}

void write_whole_file(const char *path, span bytes) {
    FILE *file = platform_open(path, "wb");
    if (!file) {
        fail_msg("cannot write %s", path);
        return;
    }
    size_t written = bytes.length ? fwrite(bytes.data, 1, bytes.length, file) : 0;
    assert_int_equal(fclose(file), 0);
    assert_int_equal(written, bytes.length);
}
