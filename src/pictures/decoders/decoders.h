// picture_decode for each format, through its own library.
#pragma once

#include "pictures/file.h"

bool decode_jpeg(const picture_file *file, bitmap *picture, gnl_error *error);
bool decode_png(const picture_file *file, bitmap *picture, gnl_error *error);
bool decode_webp(const picture_file *file, bitmap *picture, gnl_error *error);

// The limits were checked against the size in the headers, so a library must not find another.
static inline bool check_stored_size(const picture_file *file, uint32_t width, uint32_t height, gnl_error *error) {
    return (width == file->stored.width && height == file->stored.height) ||
           picture_file_damaged(file, "it states two sizes", error);
}
