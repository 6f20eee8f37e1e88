#include "protocols/form.h"

#include "base/numbers.h"
#include "formats/file_names.h"

#include <stdio.h>

enum { LONGEST_BOUNDARY = 2 + 70, MOST_HEADER_BYTES = 1024 };

static span after(span whole, size_t count) {
    return (span){whole.data + count, whole.length - count};
}

static bool starts_with(span whole, span start) {
    return whole.length >= start.length && span_equal((span){whole.data, start.length}, start);
}

// Takes a line from `rest`, and gives it without its ending. `data` is NULL when no line ends.
static span take_line(span *rest) {
    const char *end = rest->length ? memchr(rest->data, '\n', rest->length) : NULL;
    if (!end)
        return (span){0};
    span line = {rest->data, (size_t)(end - rest->data)};
    *rest = after(*rest, line.length + 1);
    line.length -= line.length && end[-1] == '\r';
    return line;
}

form_reader form_begin(span body) {
    span line = take_line(&body);
    if (line.data && !line.length)
        line = take_line(&body);
    if (line.length <= 2 || line.length > LONGEST_BOUNDARY || !starts_with(line, span_of("--")))
        return (form_reader){0};
    return (form_reader){.boundary = line, .rest = body};
}

// Of `Content-Disposition: form-data; name="file"; filename="a.wav"`. .NET leaves the quotes out.
static void read_name(span header, span *name) {
    char line[MOST_HEADER_BYTES];
    snprintf(line, sizeof line, "%.*s", (int)MIN(header.length, sizeof line), header.data);
    bool quoted = false;
    for (const char *at = name_starts_with(line, "Content-Disposition:") ? line : ""; *at; at++) {
        quoted ^= *at == '"';
        const char *value = at + 1 + strspn(at + 1, " \t");
        if (quoted || *at != ';' || !name_starts_with(value, "name="))
            continue;
        value += strlen("name=");
        const char *ends = *value == '"' ? "\"" : "; \t";
        value += *value == '"';
        *name = (span){header.data + (value - line), strcspn(value, ends)};
        return;
    }
}

bool form_next(form_reader *reader, form_field *field) {
    span rest = reader->rest, line;
    reader->rest = (span){0};
    field->name = span_of("");
    while ((line = take_line(&rest)).length)
        read_name(line, &field->name);
    if (!line.data)
        return false;
    const char *start = rest.data;
    while (!starts_with(rest, reader->boundary))
        if (!(line = take_line(&rest)).data)
            return false;
    // The line ending before a boundary belongs to it.
    field->value = (span){start, rest.data == start ? 0 : (size_t)(line.data + line.length - start)};
    rest = after(rest, reader->boundary.length);
    reader->complete = starts_with(rest, span_of("--"));
    if (!reader->complete && take_line(&rest).data)
        reader->rest = rest;
    return true;
}

span form_find(span body, const char *name) {
    span found = {0};
    form_reader reader = form_begin(body);
    for (form_field field; form_next(&reader, &field);)
        found = span_is(field.name, name) ? field.value : found;
    return found;
}
