// Whole folders, on libuv. Nothing here follows a symbolic link that it finds inside one.
#pragma once

#include "base/text.h"

// Zero is empty.
typedef struct folder_listing {
    char **names;
    size_t count, capacity;
    bool failed;
} folder_listing;

// Sorted. A folder that cannot be read is empty, so this fails only when memory runs out. Free it in any case.
bool folder_list(const char *path, folder_listing *listing, gnl_error *error);
void folder_listing_free(folder_listing *listing);
uint64_t folder_bytes(const char *path);
// Takes a file too, and of a link only the link.
bool folder_remove(const char *path, gnl_error *error);
// Appends the absolute path with no links in it. False when nothing is there.
bool path_resolve(const char *path, text *resolved);

// As "1.3 GiB".
typedef struct size_words {
    char text[16];
} size_words;

size_words size_in_words(uint64_t bytes);
