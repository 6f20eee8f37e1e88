// A picture's file. Its headers are read here for every host, so that all keep one limit and turn a photo the same way.
#pragma once

#include "base/text.h"
#include "pictures/bitmap.h"

enum { PICTURE_MAX_SIDE = 65535 };

typedef enum picture_format { PICTURE_JPEG, PICTURE_PNG, PICTURE_WEBP } picture_format;

typedef struct picture_file {
    span bytes;
    picture_format format;
    extent stored;        // before it is turned
    unsigned orientation; // EXIF's, from 1 to 8
    span exif;            // within `bytes`; `data` is NULL when there is none
    size_t number;        // among the pictures of its request
} picture_file;

// Within GNL_MAX_PICTURE_PIXELS and PICTURE_MAX_SIDE.
bool picture_check_size(extent size, gnl_error *error);
// Decodes nothing. `bytes` are borrowed.
bool picture_file_open(picture_file *file, span bytes, gnl_error *error);
extent picture_file_upright(const picture_file *file);
// The upright picture. Release its pixels even if this fails.
bool picture_file_read(const picture_file *file, bitmap *picture, gnl_error *error);
// Sets the error, and returns false.
bool picture_file_damaged(const picture_file *file, const char *cause, gnl_error *error);

// The host's part: decoders/ natively, and web/core on the web. It gives the pixels as they are stored.
bool picture_decode(const picture_file *file, bitmap *picture, gnl_error *error);
