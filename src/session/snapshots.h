// Where a model's recurrent state can resume. Unlike a KV cache it cannot be cut short, so a prompt that departs from
// the cached tokens starts from the latest snapshot before that point, and computes the rest again.
#pragma once

#include "ops/recurrent.h"

// Zero is empty.
typedef struct snapshots {
    uint32_t positions[STATE_SLOTS]; // the tokens that each slot has taken in; 0 when it holds nothing
    uint32_t cut;                    // where the caller last cut the sequence, and so may again
    state_route route;               // for the steps of the current reply
} snapshots;

// Drops what lies past `length`, and the snapshots that steps were to take from position `computed` on.
void snapshots_truncate(snapshots *s, uint32_t length, uint32_t computed);
// Plans a prompt of `length` tokens that has `same` in the cache, after a truncation to that. Returns where to start.
uint32_t snapshots_resume(snapshots *s, uint32_t same, uint32_t length);
