// Pixels in memory: 8-bit RGB, row by row with no gaps.
#pragma once

#include "base/error.h"

typedef struct extent {
    uint32_t width, height;
} extent;

// Zero is empty. Release `pixels` with free.
typedef struct bitmap {
    uint8_t *pixels;
    extent size;
} bitmap;

static inline size_t extent_area(extent size) {
    return (size_t)size.width * size.height;
}

// Cleared. With 4 `channels` it holds RGBA, until bitmap_flatten.
bool bitmap_create(bitmap *made, extent size, unsigned channels, gnl_error *error);
// Turns RGBA into RGB, over white as transformers does.
void bitmap_flatten(bitmap *picture);
// Turns and mirrors it as an EXIF orientation, from 1 to 8, asks.
bool bitmap_orient(bitmap *picture, unsigned orientation, gnl_error *error);
// Copies a part that lies within `whole`.
bool bitmap_crop(bitmap *part, const bitmap *whole, uint32_t left, uint32_t top, extent size, gnl_error *error);
