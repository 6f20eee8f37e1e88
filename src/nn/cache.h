// Keys and values, and the states of recurrent layers. A layer too large for a binding is cut by heads.
//
// A plain cache holds one sequence, with a row per position. There a layer with a sliding window is a ring, of that
// window and some spare rows. In a paged cache, every layer has the same pages, which any sequence may take.
#pragma once

#include "nn/loader.h"
#include "nn/slabs.h"

typedef struct nn_cache_layer {
    uint32_t rows; // fewer than the context for a ring
    uint32_t heads_per_part, part_count;
    gpu_range *keys, *values;
} nn_cache_layer;

enum {
    PLAIN_STATE_SLOTS = 4, // the live one, and three snapshots
    // A chat template ends a prompt with a few tokens, such as <think>, that the next turn's prompt may not repeat. So
    // a recurrent state is kept from before them.
    NN_PROMPT_TAIL = 8,
};

typedef struct nn_cache_desc {
    uint32_t context;
    uint32_t paged_rows; // 0 is a plain cache; else at least the context
    uint32_t state_slots;
} nn_cache_desc;

typedef struct nn_cache {
    nn_cache_desc desc;
    bool recurrent;
    bool bytes;          // TENSOR_Q8 in place of f16
    uint32_t spare;      // the fewest spare rows of a ring, and so the most that a step may write; else the context
    uint32_t first_wrap; // the rows of the smallest ring
    uint32_t reach;      // the end of all positions that steps have written since the one at position 0
    nn_cache_layer *layers;
    gpu_range *states; // of the recurrent layers, with their snapshots
    arena memory;
    slabs buffers;
} nn_cache;

uint64_t nn_cache_bytes(const nn_loader *model, nn_cache_desc desc);
// After a failure there is nothing to free.
bool nn_cache_create(nn_cache *cache, gnl_device *device, const nn_loader *model, nn_cache_desc desc, gnl_error *error);
void nn_cache_free(nn_cache *cache, gnl_device *device);

// Call it for each step that is queued.
void nn_cache_will_write(nn_cache *cache, uint32_t position, uint32_t count);
// False when the rings have lost keys that a step at `position` would see. The sequence must then start over.
bool nn_cache_can_resume(const nn_cache *cache, uint32_t position);
