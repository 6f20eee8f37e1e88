// Cuts the tokens of each window into segments, and keeps them.
#pragma once

#include "speech/transcriber.h"

// Zero is empty.
typedef struct segment_list {
    gnl_segment *items;
    size_t count, capacity;
    arena memory;
} segment_list;

// In frames of the spectrogram.
typedef struct sound_window {
    uint32_t first, count;
    double seconds; // of the whole sound, as far as it is known
} sound_window;

// Adds the segments that the transcriber's latest pass finished, and sets `frames` to the part of the window that they
// cover. The words of an unfinished one are left for the next window, which begins where it did.
bool segments_add(segment_list *list, const gnl_transcriber *t, sound_window window, uint32_t *frames,
                  gnl_error *error);
void segments_free(segment_list *list);
// True when the latest pass ran out of room while it repeated itself.
bool segments_loop(const gnl_transcriber *t);
