// What a model's files say about the size that pictures must have. src/pictures acts on it.
#pragma once

#include "formats/checkpoint.h"

// Zero is the default of the model's family.
typedef struct picture_settings {
    uint32_t resample;    // Pillow's number for the filter
    uint32_t least, most; // SmolVLM has only `most`, the pixels of the longer side. Qwen counts all pixels.
    uint32_t most_rows;   // Gemma 4's soft tokens
    bool untiled;         // SmolVLM shows the whole picture alone
} picture_settings;

// From a folder's processor, or from an mmproj file.
picture_settings picture_settings_read(const checkpoint *source);
