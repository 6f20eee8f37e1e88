#include "session/history.h"

#include "base/numbers.h"

// Fewer tokens than this are cheaper to compute again than an older snapshot is to lose.
enum { WORTH_KEEPING = 64 };

static void shorten(history *h, const nn_cache *cache, uint32_t length) {
    h->length = nn_cache_can_resume(cache, MIN(h->length, length)) ? MIN(h->length, length) : 0;
    for (uint32_t slot = 0; slot < PLAIN_STATE_SLOTS; slot++)
        if (h->positions[slot] > h->length)
            h->positions[slot] = 0;
}

void history_truncate(history *h, const nn_cache *cache, uint32_t length) {
    shorten(h, cache, length);
    h->cut = length;
}

// Takes the slot of the earliest snapshot that this prompt neither reads nor writes.
static void keep_state(history *h, uint32_t position) {
    uint32_t chosen = 0;
    for (uint32_t slot = 1; position && slot < PLAIN_STATE_SLOTS; slot++) {
        if (h->positions[slot] == position)
            return;
        bool spare = slot != h->route.resume_slot && !h->route.keep_before[slot];
        if (spare && (!chosen || h->positions[slot] < h->positions[chosen]))
            chosen = slot;
    }
    if (chosen) {
        h->positions[chosen] = h->route.keep_before[chosen] = position;
        h->route.keep_slot[chosen] = chosen;
    }
}

static uint32_t resume_state(history *h, uint32_t same, uint32_t length) {
    uint32_t latest = 0;
    for (uint32_t slot = 1; slot < PLAIN_STATE_SLOTS; slot++)
        latest = h->positions[slot] > h->positions[latest] ? slot : latest;
    uint32_t start = h->positions[latest];
    h->route = (state_route){.resume_position = start, .resume_slot = latest};

    // For the next turn and a retry, for another cut, and for another prompt that shares as much as this one.
    uint32_t tail = length > NN_PROMPT_TAIL ? length - NN_PROMPT_TAIL : 0;
    keep_state(h, tail > start ? tail : start);
    if (h->cut >= start && h->cut < length)
        keep_state(h, h->cut);
    if (same >= start + WORTH_KEEPING && same < tail)
        keep_state(h, same);
    h->cut = 0;
    return start;
}

uint32_t history_resume(history *h, const nn_cache *cache, const spanned_text *prompt, uint32_t length, bool fresh) {
    uint32_t same = 0;
    while (!fresh && same < MIN(length - 1, h->length) && h->keys[same] == spans_key(prompt, same))
        same++;
    shorten(h, cache, same);
    return cache->recurrent ? resume_state(h, h->length, length) : h->length;
}

void history_advance(history *h, uint32_t queued) {
    h->positions[0] = queued;
}

void history_keep(history *h, const nn_cache *cache, const spanned_text *whole, uint32_t known, uint32_t queued) {
    h->length = MIN(known, queued);
    spans_keys(whole, 0, h->length, h->keys);
    for (uint32_t slot = 1; slot < PLAIN_STATE_SLOTS; slot++)
        if (h->route.keep_before[slot] && h->route.keep_before[slot] >= queued)
            h->positions[slot] = 0; // no step reached it
    h->route = (state_route){0};
    shorten(h, cache, h->length);
}
