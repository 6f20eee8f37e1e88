// How each family of models resizes a picture, cuts it into views, and marks those in a prompt. This follows the
// families' processors in transformers.
#pragma once

#include "models/picture_settings.h"
#include "models/vision.h"
#include "pictures/resize.h"

typedef struct picture_style {
    const vision_info *vision;
    picture_settings settings;
    uint32_t most_rows; // for a family whose pictures grow with their size; 0 is its own limit
} picture_style;

// The views are the tiles, row by row, and then the whole picture.
typedef struct picture_layout {
    resize_filter filter;
    extent scaled;          // a size that the picture takes first; zero for none
    uint32_t columns, rows; // of tiles; zero for none
    extent view;            // the size of each
} picture_layout;

picture_layout layout_of(const picture_style *style, extent size, bool low_detail);

static inline uint32_t layout_view_count(const picture_layout *layout) {
    return layout->columns * layout->rows + 1;
}

// Fills so many `views`, which begin empty. Release them even if this fails.
bool layout_cut(const picture_layout *layout, const bitmap *picture, bitmap *views, gnl_error *error);

// What the family's chat templates write for a picture.
const char *family_placeholder(vision_family family);
// The spelling of the token that holds a row's place.
const char *family_row_token(vision_family family);
// Appends the markers before a view, or with the count of views, those after the last.
void layout_add_markers(vision_family family, const picture_layout *layout, uint32_t view, text *out);
