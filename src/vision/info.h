// What a picture encoder takes: views, which are 8-bit RGB at a size that it accepts, such as a resized picture or one
// tile of it.
#pragma once

#include <stdint.h>

// Models of one family share a way to resize pictures, and to mark them in a prompt.
typedef enum vision_family { VISION_SMOLVLM, VISION_GEMMA3, VISION_QWEN3, VISION_GEMMA4 } vision_family;

enum { VISION_MAX_PATCHES = 32768 }; // of one view

// It never changes, so any thread may read it.
typedef struct vision_info {
    vision_family family;
    uint32_t patch_size;   // in pixels
    uint32_t merge;        // a square of so many patches to a side becomes one row
    uint32_t side;         // of the square that each view must be; 0 takes any multiples of patch_size * merge
    uint32_t most_rows;    // of one view, on this device
    uint64_t weight_bytes; // on the GPU, once loaded
    uint64_t file_bytes;   // that loading reads
} vision_info;

// The rows of a prompt that a view takes.
static inline uint32_t vision_rows(const vision_info *info, uint32_t width, uint32_t height) {
    uint32_t step = info->patch_size * info->merge;
    return (width / step) * (height / step);
}
