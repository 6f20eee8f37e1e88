// Resizes to the very bytes that Pillow gives, as models were trained on those.
#pragma once

#include "pictures/bitmap.h"

// By Pillow's numbers, which processors' settings use.
typedef enum resize_filter { FILTER_UNSTATED, FILTER_LANCZOS, FILTER_BILINEAR, FILTER_BICUBIC } resize_filter;

// Makes a new bitmap, which is empty after a failure.
bool resize(bitmap *to, const bitmap *from, extent size, resize_filter filter, gnl_error *error);
