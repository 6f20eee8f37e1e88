#include "input.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "platform/platform.h"
#include "system.h"

#include <errno.h>
#include <jansson.h>
#include <utf8proc.h>

enum { INPUT_MAX_MIB = 64 };

static bool starts_with(span content, const char *prefix) {
    return span_is((span){content.data, MIN(content.length, strlen(prefix))}, prefix);
}

bool input_check(span content, const char *origin, gnl_error *error) {
    if (starts_with(content, "\xff\xfe") || starts_with(content, "\xfe\xff"))
        return FAIL(error, GNL_ERROR_FORMAT, "%s is UTF-16 or UTF-32; save it as UTF-8", origin);
    size_t line = 1;
    for (size_t at = 0; at < content.length;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t size =
            utf8proc_iterate((const uint8_t *)content.data + at, (utf8proc_ssize_t)(content.length - at), &code);
        if (size < 0 || code == 0)
            return FAIL(error, GNL_ERROR_FORMAT, "%s is not UTF-8 text (byte 0x%02x in line %zu); save it as UTF-8",
                        origin, (uint8_t)content.data[at], line);
        line += code == '\n' ? 1 : 0;
        at += (size_t)size;
    }
    return true;
}

static bool finish_reading(FILE *file, const char *origin, text *content, gnl_error *error) {
    if (ferror(file))
        return FAIL(error, GNL_ERROR_IO, "cannot read %s: %s", origin, strerror(errno));
    if (content->length > INPUT_MAX_MIB * MIB)
        return FAIL(error, GNL_ERROR_LIMIT, "%s is longer than %d MiB; use a part of it", origin, INPUT_MAX_MIB);
    text_add(content, "");
    if (content->failed)
        return FAIL_MEMORY(error);
    if (starts_with((span){content->data, content->length}, "\xef\xbb\xbf")) {
        memmove(content->data, content->data + 3, content->length - 3);
        text_truncate(content, content->length - 3);
    }
    return input_check((span){content->data, content->length}, origin, error);
}

static bool read_stream(FILE *file, const char *origin, text *content, gnl_error *error) {
    char block[16384];
    while (!feof(file) && !ferror(file) && !content->failed && content->length <= INPUT_MAX_MIB * MIB) {
        size_t length = fread(block, 1, sizeof block, file);
        text_append(content, block, length);
    }
    return finish_reading(file, origin, content, error);
}

bool input_read(const char *path, text *content, gnl_error *error) {
    if (!path || strcmp(path, "-") == 0)
        return read_stream(stdin, "standard input", content, error);
    FILE *file = platform_open(path, "rb");
    if (!file)
        return FAIL(error, GNL_ERROR_IO, "cannot open %s: %s", path, strerror(errno));
    bool done = read_stream(file, path, content, error);
    fclose(file);
    return done;
}

// Models ship templates inside JSON files too, and such a file would pass for a template with stray text around it.
bool input_template(const char *path, text *source, gnl_error *error) {
    if (!input_read(path, source, error))
        return false;
    json_t *settings = json_loadb(source->data, source->length, JSON_DECODE_INT_AS_REAL, NULL);
    bool is_json = json_is_object(settings) || name_ends_with(path, ".json");
    const char *inner = json_string_value(json_object_get(settings, "chat_template"));
    if (inner) {
        text_truncate(source, 0);
        text_add(source, inner);
    }
    json_decref(settings);
    if (is_json && !inner)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "%s is not valid JSON with one \"chat_template\" string; save the template as a .jinja file", path);
    return !source->failed || FAIL_MEMORY(error);
}

bool input_choose(invocation *call, const char *typed, const char *path, text *content, gnl_error *error) {
    if (typed && path)
        return MISUSE(call, error, "give -p or -f, not both");
    if (!typed && !path && system_is_terminal(stdin))
        return MISUSE(call, error, "%s needs input: %s, or pipe it in", call->command->name,
                      call->question ? "put a question after the model" : "name it with an option");
    if (!typed)
        return input_read(path, content, error);
    text_add(content, typed);
    return content->failed ? FAIL_MEMORY(error) : input_check(span_of(typed), "the prompt", error);
}

bool input_line(const char *prompt, text *line, line_outcome *outcome, gnl_error *error) {
    if (system_is_terminal(stdin)) {
        *outcome = system_edit_line(prompt, line);
    } else {
        int byte = 0;
        while (byte != '\n' && !line->failed && line->length <= INPUT_MAX_MIB * MIB && (byte = getchar()) != EOF)
            text_append(line, &(char){(char)byte}, 1);
        *outcome = line->length ? LINE_READ : LINE_NONE_LEFT;
    }
    if (!finish_reading(stdin, "a line of input", line, error))
        return false;
    input_tidy(line);
    return true;
}

void input_tidy(text *content) {
    size_t kept = 0;
    for (size_t at = 0; at < content->length; at++)
        if (content->data[at] != '\r' || content->data[at + 1] != '\n')
            content->data[kept++] = content->data[at];
    text_truncate(content, kept > 0 && content->data[kept - 1] == '\n' ? kept - 1 : kept);
}
