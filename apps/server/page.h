// The chat page, built into the program by cmake/page.cmake.
#pragma once

#include <stddef.h>

typedef struct page_file {
    const char *name;
    const unsigned char *bytes;
    size_t length;
} page_file;

// Up to one with no name.
extern const page_file page_files[];
