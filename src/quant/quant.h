// Weight formats. A file stores a matrix as rows of blocks. On the GPU each field of those blocks lies in an array
// of its own, a plane, so that neighbouring threads read neighbouring aligned words.
#pragma once

#include "quant/codebook.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { QUANT_MAX_PLANES = 4, QUANT_MAX_BLOCK_VALUES = 256 };

typedef struct quant_format {
    const char *name;   // as ggml spells it
    const char *shader; // see quant/weights.wgsl for what it defines
    uint32_t block_values, block_bytes;
    uint32_t plane_bytes[QUANT_MAX_PLANES]; // per block

    // An integer format's shader decodes 32 values to signed bytes, to be scaled.
    bool integer;
    bool quick;         // that takes so few instructions that doing it for every 16 tokens beats sharing the result
    bool half_scales;   // each 16 values have their own scale
    uint8_t spare_bits; // those at the top of every byte that only repeat its sign
    uint8_t offsets;    // constants added after scaling: none, 1 for all 32 values, or 2 for 16 each

    // NULL, or a table that every matrix holds before its planes: shaders index a constant array slowly.
    const quant_codebook *codebook;

    void (*repack)(const uint8_t *blocks, size_t count, uint8_t *const planes[]); // NULL: one plane, as in the file
    void (*decode)(const uint8_t *block, float *values);
    void (*encode)(const float *values, uint8_t *block); // NULL when gunnel cannot write the format
} quant_format;

// Ends with NULL.
extern const quant_format *const quant_formats[];
extern const quant_format quant_f32;

// In any letter case. NULL when unknown.
const quant_format *quant_find(const char *name);

// The values that a shader decodes at once. A matrix's columns are a multiple of this, and of `block_values`.
static inline uint32_t quant_piece_values(const quant_format *format) {
    return format->integer ? 32 : 8;
}

// Where a plane starts in a matrix of `values` values. Plane QUANT_MAX_PLANES is the matrix's end.
uint64_t quant_plane_offset(const quant_format *format, uint64_t values, unsigned plane);

static inline uint64_t quant_gpu_bytes(const quant_format *format, uint64_t values) {
    return quant_plane_offset(format, values, QUANT_MAX_PLANES);
}

static inline uint64_t quant_file_bytes(const quant_format *format, uint64_t values) {
    return values / format->block_values * format->block_bytes;
}

// Fills the bytes before plane 0, if there are any.
void quant_write_codebook(const quant_format *format, uint8_t *matrix);
void quant_repack(const quant_format *format, const uint8_t *blocks, size_t values, uint8_t *const planes[]);
void quant_decode(const quant_format *format, const uint8_t *blocks, size_t values, float *out);
// `to` can encode, and `values` is a multiple of both block sizes.
void quant_convert(const quant_format *from, const uint8_t *blocks, size_t values, const quant_format *to,
                   uint8_t *out);
