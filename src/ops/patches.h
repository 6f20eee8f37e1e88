// What picture encoders need beside the operations of text.
#pragma once

#include "graph/graph.h"

typedef struct patch_layout {
    uint32_t pixels;  // of a patch
    uint32_t frames;  // each channel is given this many times in a row, as a video's would be
    bool interleaved; // a pixel's channels lie together, and there is one frame
    float scale[3], offset[3];
} patch_layout;

static inline uint32_t patch_values(const patch_layout *layout) {
    return 3 * layout->frames * layout->pixels;
}

// Each row of `bytes` is U32, and holds a patch as 8-bit RGB. The result has its channels, each scaled and offset,
// and then zeros up to a multiple of 8 columns.
gnl_tensor *op_patches(gnl_tensor *bytes, patch_layout layout);

// Copies each of `heads` to the start of its place in `target`, whose heads have another size. The rest of a larger
// head stays as it was. Both sizes are multiples of 4. Returns `target`.
gnl_tensor *op_copy_heads(gnl_tensor *target, gnl_tensor *source, uint32_t heads);

// `bounds` has four floats, of which the first is the least value and the second the most.
gnl_tensor *op_clamp_between(gnl_tensor *x, gnl_tensor *bounds);
