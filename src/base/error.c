#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

// Messages quote names from untrusted files, and may be cut mid-character.
static void make_printable(char *message) {
    size_t length = strlen(message);
    for (size_t at = 0; at < length;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t size = utf8proc_iterate((uint8_t *)message + at, (utf8proc_ssize_t)(length - at), &code);
        if (size < 0 || (code != '\n' && utf8proc_category(code) == UTF8PROC_CATEGORY_CC))
            message[at++] = '?';
        else
            at += (size_t)size;
    }
}

void error_set(gnl_error *error, gnl_status status, const char *format, ...) {
    if (!error)
        return;
    gnl_error made = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    make_printable(made.message);
    *error = made;
}

void log_write(const gnl_logger *log, gnl_log_level level, const char *format, ...) {
    if (!log->write)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_printable(message);
    log->write(log->user, level, message);
}

const char *gnl_version(void) {
    return GNL_VERSION;
}

void gnl_free(void *memory) {
    free(memory);
}
