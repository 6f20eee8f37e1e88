// Rotary position settings: plain, linear, Llama 3 and YaRN. All of them come down to one table for gnl_rope.
#pragma once

#include "nn/loader.h"

typedef struct nn_rope {
    uint32_t head_size, rotated; // columns of a head, and how many of them turn
    double *frequencies;         // radians per position, for each pair
    float *divisors;             // from the checkpoint, once it has loaded; may be NULL
    double magnitude;
    const nn_matrix *table;
    struct nn_rope *next;
} nn_rope;

const nn_rope *nn_load_rope(nn_loader *loader, uint32_t head_size, uint32_t context);
// Call it after the weights have loaded.
bool nn_write_rope_tables(const nn_loader *loader, gnl_device *device, gnl_error *error);
