// The texts of `embed` and `rerank`: those of a repeated option, or else the lines of a file or of standard input.
#pragma once

#include "options.h"

// Zero is empty.
typedef struct text_lines {
    text content;
    span *items;
    size_t count, capacity;
} text_lines;

// `letter` is that of the option. The caller frees `lines`, also on failure.
bool text_lines_read(text_lines *lines, invocation *call, const string_list *typed, char letter, const char *path,
                     gnl_error *error);
void text_lines_free(text_lines *lines);
