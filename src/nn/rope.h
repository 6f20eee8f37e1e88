// Rotary position settings: plain, linear, Llama 3, YaRN and LongRoPE. Each comes down to a table for op_rope.
#pragma once

#include "nn/loader.h"

// What a pair of a picture's row adds to its position.
typedef enum rope_axis { AXIS_NONE, AXIS_ROW, AXIS_COLUMN } rope_axis;

typedef struct nn_rope {
    uint32_t head_size, rotated; // columns of a head, and how many of them turn
    double *frequencies;         // radians per position, for each pair
    float *divisors;             // from the checkpoint, once it has loaded; may be NULL
    double magnitude;
    float *long_divisors; // LongRoPE's, for all of a text that is longer than `short_length`
    uint32_t short_length;
    rope_axis *axes;        // of each pair, for M-RoPE; else NULL
    const nn_matrix *table; // with a second row for either
    struct nn_rope *next;
} nn_rope;

void nn_check_head_size(nn_loader *loader, uint32_t head_size);
// By the model's settings; where those differ by layer, the settings of full attention.
const nn_rope *nn_load_rope(nn_loader *loader, uint32_t head_size, uint32_t context);
// The same with Qwen's M-RoPE, whose axes take turns. Unless the settings say otherwise, each has so many pairs.
const nn_rope *nn_load_grid_rope(nn_loader *loader, uint32_t head_size, uint32_t context, uint32_t row_pairs,
                                 uint32_t column_pairs);
// For patches: half of a head's pairs follow `first`, and the rest the other axis.
const nn_rope *nn_axial_rope(nn_loader *loader, uint32_t head_size, double base, rope_axis first);
// Turns all of a head, with no scaling.
const nn_rope *nn_plain_rope(nn_loader *loader, uint32_t head_size, double base);
// One of the settings that go with RoPE scaling.
double nn_rope_setting(nn_loader *loader, const char *gguf, const char *field, double fallback);
// The length that the model had before its RoPE was scaled.
double nn_original_context(nn_loader *loader, uint32_t context);

// The longest text that LongRoPE turns by its short factors; 0 for other models.
uint32_t nn_short_rope_length(const nn_loader *loader);

bool nn_has_grid_rope(const nn_loader *loader);

// Call it after the weights have loaded.
bool nn_write_rope_tables(const nn_loader *loader, gnl_device *device, gnl_error *error);
