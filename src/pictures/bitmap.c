#include "pictures/bitmap.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

bool bitmap_create(bitmap *made, extent size, unsigned channels, gnl_error *error) {
    *made = (bitmap){calloc(MAX(extent_area(size), 1), channels), size};
    return made->pixels ||
           FAIL(error, GNL_ERROR_MEMORY, "there is no memory for %u x %u pixels; scale the picture down", size.width,
                size.height);
}

void bitmap_flatten(bitmap *picture) {
    const uint8_t *from = picture->pixels;
    uint8_t *to = picture->pixels;
    for (size_t left = extent_area(picture->size); left; left--, from += 4, to += 3) {
        unsigned alpha = from[3];
        for (int channel = 0; channel < 3; channel++)
            to[channel] = (uint8_t)((from[channel] * alpha + 255 * (255 - alpha) + 127) / 255);
    }
}

bool bitmap_orient(bitmap *picture, unsigned orientation, gnl_error *error) {
    static const struct {
        bool transposed, from_right, from_bottom;
    } turns[] = {[2] = {0, 1, 0}, [3] = {0, 1, 1}, [4] = {0, 0, 1}, [5] = {1, 0, 0},
                 [6] = {1, 0, 1}, [7] = {1, 1, 1}, [8] = {1, 1, 0}};
    if (orientation < 2 || orientation >= COUNT_OF(turns))
        return true;
    const extent stored = picture->size;
    bool transposed = turns[orientation].transposed;
    bitmap upright;
    if (!bitmap_create(&upright, transposed ? (extent){stored.height, stored.width} : stored, 3, error))
        return false;
    uint8_t *to = upright.pixels;
    for (uint32_t y = 0; y < upright.size.height; y++) {
        for (uint32_t x = 0; x < upright.size.width; x++, to += 3) {
            size_t column = transposed ? y : x, row = transposed ? x : y;
            column = turns[orientation].from_right ? stored.width - 1 - column : column;
            row = turns[orientation].from_bottom ? stored.height - 1 - row : row;
            memcpy(to, picture->pixels + (row * stored.width + column) * 3, 3);
        }
    }
    free(picture->pixels);
    *picture = upright;
    return true;
}

bool bitmap_crop(bitmap *part, const bitmap *whole, uint32_t left, uint32_t top, extent size, gnl_error *error) {
    if (!bitmap_create(part, size, 3, error))
        return false;
    for (size_t y = 0; y < size.height; y++)
        memcpy(part->pixels + y * size.width * 3, whole->pixels + ((top + y) * whole->size.width + left) * 3,
               (size_t)size.width * 3);
    return true;
}
