#include "pictures/layout.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

// ---- Sizes. Their arithmetic is in doubles, step for step as in Python, since it decides the count of tokens. ----

static extent oriented(bool wide, double longer, double shorter) {
    return wide ? (extent){(uint32_t)longer, (uint32_t)shorter} : (extent){(uint32_t)shorter, (uint32_t)longer};
}

static double shorter_side(extent size, double longer) {
    double ratio = (double)size.width / size.height;
    return floor(size.width >= size.height ? longer / ratio : longer * ratio);
}

// The picture is scaled to a set length, and then stretched to whole tiles.
static picture_layout smolvlm_layout(const picture_style *style, extent size, bool low_detail) {
    enum { LONGEST = 4096, USUAL_TILES = 4 };
    uint32_t side = style->vision->side;
    double longer = MIN(style->settings.most ? style->settings.most : USUAL_TILES * side, LONGEST);
    double shorter = shorter_side(size, longer);
    picture_layout layout = {.scaled = oriented(size.width >= size.height, longer, MAX(shorter + fmod(shorter, 2), 1)),
                             .view = {side, side}};
    const extent scaled = layout.scaled;
    double along = ceil((double)MAX(scaled.width, scaled.height) / side);
    double across = MAX(ceil(shorter_side(scaled, along * side) / side), 1);
    if (along > 1 && !low_detail && !style->settings.untiled) {
        extent tiles = oriented(scaled.width >= scaled.height, along, across);
        layout.columns = tiles.width;
        layout.rows = tiles.height;
    }
    return layout;
}

static picture_layout gemma3_layout(const picture_style *style, extent size, bool low_detail) {
    (void)size;
    (void)low_detail;
    return (picture_layout){.view = {style->vision->side, style->vision->side}};
}

// The picture keeps its size, to the nearest whole rows, while its area is within bounds.
static picture_layout qwen3_layout(const picture_style *style, extent size, bool low_detail) {
    enum { USUAL_LEAST = 256 * 256, USUAL_MOST = 4096 * 4096, LOW_DETAIL_ROWS = 256 };
    double step = style->vision->patch_size * style->vision->merge, width = size.width, height = size.height;
    uint32_t rows = MIN(style->vision->most_rows, style->most_rows ? style->most_rows : UINT32_MAX);
    double most = MIN(style->settings.most ? style->settings.most : USUAL_MOST,
                      (low_detail ? MIN(rows, LOW_DETAIL_ROWS) : rows) * step * step);
    double least = MIN(style->settings.least ? style->settings.least : USUAL_LEAST, most);
    double across = nearbyint(width / step), down = nearbyint(height / step);
    if (across * down * step * step > most) {
        double shrink = sqrt(height * width / most);
        across = MAX(floor(width / shrink / step), 1);
        down = MAX(floor(height / shrink / step), 1);
    } else if (across * down * step * step < least) {
        double growth = sqrt(least / (height * width));
        across = ceil(width * growth / step);
        down = ceil(height * growth / step);
    }
    return (picture_layout){.view = {(uint32_t)(across * step), (uint32_t)(down * step)}};
}

// The picture grows or shrinks to fill a set number of rows.
static picture_layout gemma4_layout(const picture_style *style, extent size, bool low_detail) {
    enum { USUAL_ROWS = 280, LOW_DETAIL_ROWS = 70 };
    double step = style->vision->patch_size * style->vision->merge;
    double rows = MIN(style->settings.most_rows ? style->settings.most_rows : USUAL_ROWS,
                      MIN(style->vision->most_rows, low_detail ? LOW_DETAIL_ROWS : UINT32_MAX));
    double longer = MAX(size.width, size.height), shorter = MIN(size.width, size.height);
    double factor = sqrt(rows * step * step / (longer * shorter));
    double along = floor(factor * longer / step), across = floor(factor * shorter / step);
    along = across ? along : MIN(floor(longer / shorter), rows);
    return (picture_layout){.view = oriented(size.width >= size.height, along * step, MAX(across, 1) * step)};
}

// ---- Families ----

static const struct {
    picture_layout (*layout)(const picture_style *style, extent size, bool low_detail);
    resize_filter filter;
    const char *placeholder, *row_token;
    const char *opening, *closing; // around the view of the whole picture
} families[] = {
    [VISION_SMOLVLM] = {smolvlm_layout, FILTER_LANCZOS, "<image>", "<image>", "<fake_token_around_image><global-img>",
                        "<fake_token_around_image>"},
    [VISION_GEMMA3] = {gemma3_layout, FILTER_BILINEAR, "<start_of_image>", "<image_soft_token>", "\n\n<start_of_image>",
                       "<end_of_image>\n\n"},
    [VISION_QWEN3] = {qwen3_layout, FILTER_BICUBIC, "<|vision_start|><|image_pad|><|vision_end|>", "<|image_pad|>",
                      "<|vision_start|>", "<|vision_end|>"},
    [VISION_GEMMA4] = {gemma4_layout, FILTER_BICUBIC, "<|image|>", "<|image|>", "<|image>", "<image|>"},
};

picture_layout layout_of(const picture_style *style, extent size, bool low_detail) {
    vision_family family = style->vision->family;
    uint32_t stated = style->settings.resample;
    picture_layout layout = families[family].layout(style, size, low_detail);
    layout.filter = stated && stated <= FILTER_BICUBIC ? (resize_filter)stated : families[family].filter;
    return layout;
}

const char *family_placeholder(vision_family family) {
    return families[family].placeholder;
}

const char *family_row_token(vision_family family) {
    return families[family].row_token;
}

// Only SmolVLM has tiles.
void layout_add_markers(vision_family family, const picture_layout *layout, uint32_t view, text *out) {
    uint32_t tiles = layout->columns * layout->rows;
    if (tiles && view && view <= tiles && view % layout->columns == 0)
        text_add(out, view == tiles ? "\n\n" : "\n");
    if (view < tiles)
        text_printf(out, "<fake_token_around_image><row_%u_col_%u>", view / layout->columns + 1,
                    view % layout->columns + 1);
    else
        text_add(out, view == tiles ? families[family].opening : families[family].closing);
}

// ---- Pixels ----

// Resizes `*current` into `made` and points it there, unless there is nothing to do.
static bool pass_through(const bitmap **current, bitmap *made, extent size, resize_filter filter, gnl_error *error) {
    const bitmap *from = *current;
    if (!size.width || (size.width == from->size.width && size.height == from->size.height))
        return true;
    *current = made;
    return resize(made, from, size, filter, error);
}

bool layout_cut(const picture_layout *layout, const bitmap *picture, bitmap *views, gnl_error *error) {
    const extent view = layout->view, grid = {layout->columns * view.width, layout->rows * view.height};
    bitmap scaled = {0}, tiled = {0};
    bool fine = pass_through(&picture, &scaled, layout->scaled, layout->filter, error) &&
                pass_through(&picture, &tiled, grid, layout->filter, error);
    for (uint32_t top = 0; fine && top < grid.height; top += view.height)
        for (uint32_t left = 0; fine && left < grid.width; left += view.width)
            fine = bitmap_crop(views++, picture, left, top, view, error);
    fine = fine && resize(views, picture, view, layout->filter, error);
    free(scaled.pixels);
    free(tiled.pixels);
    return fine;
}
