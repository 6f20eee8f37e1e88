#define _DEFAULT_SOURCE
#include "line_history.h"

#ifdef _WIN32

text line_history_open(void) {
    return (text){0};
}

void line_history_add(text *path, span line) {
    (void)path, (void)line;
}

#else

#include "formats/file_names.h"
#include "output.h"
#include "platform/platform.h"
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// Once the file has twice its share, the older half goes.
enum { KEPT_BYTES = 256 * 1024, MAX_LINE_BYTES = 16 * 1024 };

static text find_file(void) {
    text path = {0};
    platform_variable("GUNNEL_HISTORY", &path);
    bool off = name_matches(text_string(&path), "off");
    text_truncate(&path, 0);
    platform_variable("XDG_STATE_HOME", &path);
    if (!path.length) {
        platform_variable(HOME_VARIABLE, &path);
        text_add(&path, path.length ? "/.local/state" : "");
    }
    text_add(&path, path.length ? "/gunnel/history" : "");
    if (off || path.failed)
        text_free(&path);
    return path;
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

// Locked until it is closed, as chats may run side by side. Every write goes to its end.
static FILE *open_file(const text *path) {
    int descriptor = open(path->data, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        return NULL;
    flock(descriptor, LOCK_EX);
    FILE *file = fdopen(descriptor, "a+");
    if (!file)
        close(descriptor);
    return file;
}

static void give_up(text *path) {
    notice("warning: cannot keep the history in %s: %s; --no-history does without", path->data, strerror(errno));
    text_free(path);
}

static void recall(FILE *file) {
    long bytes = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    bool cut = bytes > 2L * KEPT_BYTES, whole = !cut;
    if (fseek(file, cut ? bytes - KEPT_BYTES : 0, SEEK_SET) != 0 || bytes <= 0)
        return;
    text kept = {0};
    char *line = NULL;
    size_t capacity = 0;
    for (; getline(&line, &capacity, file) > 0; whole = true) {
        char *end = strpbrk(line, "\r\n");
        if (end)
            *end = '\0';
        if (whole && *line) {
            system_remember_line(line);
            text_printf(&kept, "%s\n", line);
        }
    }
    if (cut && !kept.failed && !ferror(file) && ftruncate(fileno(file), 0) == 0)
        fputs(text_string(&kept), file);
    free(line);
    text_free(&kept);
}

text line_history_open(void) {
    text path = find_file();
    if (!path.length)
        return path;
    make_folders(path.data);
    FILE *file = open_file(&path);
    if (file)
        recall(file);
    if (!file || fclose(file) != 0)
        give_up(&path);
    return path;
}

void line_history_add(text *path, span line) {
    if (!path->length || !line.length || line.length > MAX_LINE_BYTES)
        return;
    FILE *file = open_file(path);
    if (file)
        fprintf(file, "%.*s\n", (int)line.length, line.data);
    if (!file || fclose(file) != 0)
        give_up(path);
}

#endif
