// Whisper makes up words for silence, so it is not given any.
#pragma once

#include "speech/spectrogram.h"

enum { SILENCE_MOST_FRAMES = 16384, SILENCE_BANDS = 8 };

// How far the background of the latest frames lay above silence. Zero is the start.
typedef struct background {
    float levels[SILENCE_BANDS];
} background;

// True when nothing in these frames stands out from their background, be that silence, hiss or hum. Frames that are too
// few to show their own are held against the one before.
bool silence_fills(const spectrogram *sound, uint32_t bins, uint32_t first, uint32_t count, background *latest);
