#include "output.h"

#include "base/numbers.h"
#include "platform/platform.h"
#include "system.h"

#include <errno.h>
#include <stdarg.h>
#include <utf8proc.h>

static void write_inert(FILE *to, span bytes) {
    for (size_t at = 0; at < bytes.length;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t size =
            utf8proc_iterate((const uint8_t *)bytes.data + at, (utf8proc_ssize_t)(bytes.length - at), &code);
        if (size > 0 && (code == '\n' || code == '\t' || utf8proc_category(code) != UTF8PROC_CATEGORY_CC))
            fwrite(bytes.data + at, 1, (size_t)size, to);
        else if (code != '\r')
            fputs("\xef\xbf\xbd", to);
        at += size > 0 ? (size_t)size : 1;
    }
}

static void write_text(FILE *to, span bytes) {
    if (system_is_terminal(to))
        write_inert(to, bytes);
    else
        fwrite(bytes.data, 1, bytes.length, to);
}

void output_text(span bytes) {
    write_text(stdout, bytes);
}

bool output_json(json_t *value, gnl_error *error) {
    if (!value)
        return FAIL_MEMORY(error);
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(value);
    return output_flush(error);
}

bool output_flush(gnl_error *error) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    if (errno == EPIPE)
        return FAIL(error, GNL_ERROR_IO, "%s", "");
    return FAIL(error, GNL_ERROR_IO, "cannot write the output: %s", strerror(errno));
}

void notice(const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s\n", line);
}

void notice_error(const gnl_error *error) {
    static const struct {
        const char *remedy, *option;
    } options[] = {
        {"raise the context", "-c"},
        {"use a smaller context", "-c"},
        {"quantize it while loading", "--quant q4_0"},
        {"send the text as a plain prompt", "gunnel run --raw"},
        {"give another chat template", "--chat-template"},
        {"use it for embeddings", "gunnel embed"},
        {"give it a recording", "gunnel transcribe"},
        {"use it to rerank", "gunnel rerank"},
        {"give this as its adapter", "--lora"},
        {"set the pooling", "--pooling"},
        {"ask to truncate it", "--truncate"},
    };
    const char *rest = error->message;
    fputs("gunnel: error: ", stderr);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *found = strstr(rest, options[i].remedy);
        if (!found)
            continue;
        fprintf(stderr, "%.*s%s (%s)", (int)(found - rest), rest, options[i].remedy, options[i].option);
        rest = found + strlen(options[i].remedy);
    }
    notice("%s", rest);
}

void notice_text(span bytes) {
    write_text(stderr, bytes);
}

static void write_log(void *user, gnl_log_level level, const char *message) {
    (void)user;
    notice("%s%s", level == GNL_LOG_WARNING ? "warning: " : "", message);
}

gnl_logger notice_logger(void) {
    return (gnl_logger){.write = write_log};
}

void progress_draw(progress_bar *bar, const char *label, uint64_t done, uint64_t total, bool in_bytes) {
    enum { CELLS = 20 };
    if (done >= total) {
        progress_erase(bar);
        return;
    }
    double now = platform_seconds();
    if (now - bar->drawn_at < 0.1 || !system_is_terminal(stderr))
        return;
    double unit = in_bytes ? (double)MIB : 1;
    double share = (double)done / (double)total;
    char line[80];
    snprintf(line, sizeof line, "%.26s [%-*.*s] %3d%% %.0f/%.0f%s", label, CELLS, (int)(share * CELLS),
             "====================", (int)(share * 100), (double)done / unit, (double)total / unit,
             in_bytes ? " MiB" : "");
    progress_erase(bar);
    write_inert(stderr, span_of(line));
    fputc('\r', stderr);
    *bar = (progress_bar){.drawn_at = now, .width = (int)strlen(line)};
}

void progress_erase(progress_bar *bar) {
    if (bar->width)
        fprintf(stderr, "%*s\r", bar->width, "");
    bar->width = 0;
}
