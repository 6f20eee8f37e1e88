// What a plain cache holds between sequences, and where the next one can resume. A recurrent state cannot be cut short
// as keys can, so a prompt that departs from the cached tokens starts from the latest snapshot before that point.
#pragma once

#include "nn/cache.h"
#include "ops/recurrent.h"
#include "session/spans.h"

// Zero is empty, apart from `keys`, which has room for the context.
typedef struct history {
    uint64_t *keys; // of its positions
    uint32_t length;
    uint64_t space;                        // as in a cache_claim
    bool long_rope;                        // its keys were turned by LongRoPE's long factors
    uint32_t positions[PLAIN_STATE_SLOTS]; // the tokens that each state has taken in; 0 when it holds nothing
    uint32_t cut;                          // where the caller last cut the sequence, and so may again
    state_route route;                     // for the steps of the current sequence
} history;

// Returns where a prompt starts. Its last token always runs, for its logits.
uint32_t history_resume(history *h, const nn_cache *cache, const spanned_text *prompt, uint32_t length, bool fresh);
// Notes that steps were queued for the positions before `queued`.
void history_advance(history *h, uint32_t queued);
// Ends a sequence. Steps that ran ahead of its `known` tokens wrote rows that will be written again before any read.
void history_keep(history *h, const nn_cache *cache, const spanned_text *whole, uint32_t known, uint32_t queued);
void history_truncate(history *h, const nn_cache *cache, uint32_t length);
