// Whisper makes up words for silence, so it is not given any.
#pragma once

#include "speech/spectrogram.h"

enum { SILENCE_MOST_FRAMES = 16384 };

// True when nothing in these frames stands out from their background, be that silence, hiss or hum.
bool silence_fills(const spectrogram *sound, uint32_t bins, uint32_t first, uint32_t count);
