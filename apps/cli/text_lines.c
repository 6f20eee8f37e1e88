#include "text_lines.h"

#include "base/array.h"
#include "input.h"

#include <stdlib.h>

static bool add(text_lines *lines, span content, gnl_error *error) {
    if (!ARRAY_RESERVE(lines->items, lines->capacity, lines->count + 1))
        return FAIL_MEMORY(error);
    lines->items[lines->count++] = content;
    return true;
}

// Lines end in LF, CRLF or CR, or in CRCRLF after two conversions. A blank one before the last text counts too, so that
// line n of the output belongs to line n of the input.
static bool split(text_lines *lines, gnl_error *error) {
    const char *at = text_string(&lines->content), *end = at + strlen(at);
    while (end > at && strchr(" \t\r\n", end[-1]))
        end--;
    while (at < end) {
        size_t length = strcspn(at, "\r\n");
        if (!add(lines, (span){at, length}, error))
            return false;
        at += length;
        at += strncmp(at, "\r\r\n", 3) == 0 ? 2 : strncmp(at, "\r\n", 2) == 0;
        at += *at != 0;
    }
    return lines->count || FAIL(error, GNL_ERROR_ARGUMENT, "the input is empty; give a text on each line");
}

bool text_lines_read(text_lines *lines, invocation *call, const string_list *typed, char letter, const char *path,
                     gnl_error *error) {
    if (typed->count && path)
        return MISUSE(call, error, "give -%c or -f, not both", letter);
    char origin[] = "the text of -?";
    origin[sizeof origin - 2] = letter;
    for (size_t i = 0; i < typed->count; i++)
        if (!input_check(span_of(typed->items[i]), origin, error) || !add(lines, span_of(typed->items[i]), error))
            return false;
    return typed->count || (input_choose(call, NULL, path, &lines->content, error) && split(lines, error));
}

void text_lines_free(text_lines *lines) {
    text_free(&lines->content);
    free(lines->items);
    *lines = (text_lines){0};
}
