// A model's picture encoder, as hosts and the engine see it. It is declared with the model, and takes neither GPU
// memory nor weights until a prompt has a picture.
//
// The encoder takes views: 8-bit RGB at a size that it accepts, such as a resized picture or one tile of it. Each view
// becomes a span of rows in a prompt (session/spans.h). Markers around the spans are ordinary tokens.
#pragma once

#include "formats/checkpoint.h"
#include "gunnel.h"

typedef struct vision_encoder vision_encoder;

// Models of one family share a way to resize pictures, and to mark them in a prompt.
typedef enum vision_family { VISION_SMOLVLM, VISION_GEMMA3, VISION_QWEN3, VISION_GEMMA4 } vision_family;

enum { VISION_MAX_PATCHES = 65536 }; // of one view

// It never changes, so any thread may read it.
typedef struct vision_info {
    vision_family family;
    uint32_t patch_size;   // in pixels
    uint32_t merge;        // a square of so many patches to a side becomes one row
    uint32_t side;         // of the square that each view must be; 0 takes any multiples of patch_size * merge
    uint64_t weight_bytes; // on the GPU, once loaded
    uint64_t file_bytes;   // that loading reads
} vision_info;

// The rows of a prompt that a view takes.
static inline uint32_t vision_rows(const vision_info *info, uint32_t width, uint32_t height) {
    uint32_t step = info->patch_size * info->merge;
    return (width / step) * (height / step);
}

// NULL when the model takes no pictures, and `why` then says so, with the remedy. `why` may be NULL.
const vision_info *model_vision(const gnl_model *model, gnl_error *why);
// Declares the encoder in a GGUF model's mmproj file; a folder's own is declared by model_begin. Call it before the
// model has an engine. The checkpoint may be freed at once. A failure is also kept for model_vision.
bool model_add_vision(gnl_model *model, const checkpoint *mmproj, gnl_error *error);

// ---- Loading, as with model_wants and model_supply. src/native does this by itself. ----

// True while a prompt waits for the encoder's weights. Ask after each poll of the engine.
bool vision_wants(const gnl_model *model, checkpoint_read *read);
// Takes exactly the bytes asked for. Call it when the device has room.
bool vision_supply(gnl_model *model, const uint8_t *bytes, gnl_error *error);
// The bytes cannot be had. The prompts that wait fail with `cause`, and a later one starts the loading again.
void vision_abandon(gnl_model *model, const gnl_error *cause);
