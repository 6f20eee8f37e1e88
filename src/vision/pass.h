// Runs an encoder over views, which lie end to end. Their patches are cut into slices, so that no dispatch is too long
// for a submit or too large for a binding. Every step of the encoder takes each slice in turn:
//
//     patches -> x;    for each layer:  x -> queries, keys, values;   those and x -> x;   x -> outputs
//
// Shaders depend only on how many rows a pass has room for, which is a power of two, so few are ever compiled.
#pragma once

#include "plan/replay.h"
#include "plan/store.h"
#include "vision/encoder.h"

typedef struct vision_view {
    const uint8_t *pixels;
    uint32_t width, height;
} vision_view;

typedef enum pass_buffer {
    PASS_QUERIES = VISION_QUERIES,
    PASS_KEYS = VISION_KEYS,
    PASS_VALUES = VISION_VALUES,
    PASS_X,
    PASS_PIXELS,
    PASS_INPUTS,
    PASS_OUTPUTS,
    PASS_BUFFERS,
} pass_buffer;

// U32s for each patch, field after field.
enum { INPUT_ZEROS, INPUT_PLACES, INPUT_RANGES, INPUT_TAP_IDS, INPUT_TAP_WEIGHTS = INPUT_TAP_IDS + VISION_MAX_TAPS };
enum { INPUT_FIELDS = INPUT_TAP_WEIGHTS + VISION_MAX_TAPS };

// Zero is empty. Rows are the prompt's, each a square of patches.
typedef struct vision_pass {
    const vision_encoder *encoder;
    gnl_device *device;
    uint32_t capacity, slice_rows;
    gpu_range buffers[PASS_BUFFERS];
    gpu_readback *readback;
    buffer_store temporaries;
    struct pass_stage {
        plan *plan;
        uint32_t first_row; // of its slice
        bool merged;        // its batched tensors have those rows, and not patches
    } *stages;
    size_t stage_count, stage_capacity;
    replay queue;
} vision_pass;

// The rows that are worth encoding together. A larger view goes alone.
uint32_t vision_batch_rows(const vision_encoder *e);
// Makes room for so many rows. The weights need their memory, but not yet their values. After a failure it is empty.
bool vision_pass_reserve(vision_pass *pass, const vision_encoder *e, gnl_device *device, uint32_t rows,
                         gnl_error *error);
// Copies the views, and fills `queue`. In the end `readback` has vision_row_width floats for each of their rows.
bool vision_pass_queue(vision_pass *pass, const vision_view *views, size_t count, gnl_error *error);
void vision_pass_free(vision_pass *pass);

// Shared by pass.c and stages.c.
bool vision_build_stages(vision_pass *pass, gnl_error *error);

static inline uint32_t vision_patch_words(const vision_encoder *e) {
    return (3 * e->layout.pixels + 3) / 4;
}
