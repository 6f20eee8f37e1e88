// Whisper's log-mel spectrogram of sound that arrives in parts. It keeps a fixed number of the latest frames.
#pragma once

#include "base/error.h"

enum {
    SPECTROGRAM_HOP = 160,  // samples from a frame to the next
    SPECTROGRAM_RATE = 100, // frames in a second
};

typedef struct spectrogram spectrogram;

// It can hold `capacity` frames at once.
spectrogram *spectrogram_create(uint32_t bins, uint32_t capacity, gnl_error *error);
void spectrogram_free(spectrogram *s);

// The samples that may be added while the frames from `first_needed` on are kept.
size_t spectrogram_room(const spectrogram *s, uint32_t first_needed);
// NULL adds silence.
void spectrogram_add(spectrogram *s, const float *samples, size_t count);
// Completes the last frames. There is then one for each whole hop.
void spectrogram_end(spectrogram *s);

uint32_t spectrogram_frames(const spectrogram *s);
// The base-10 logarithm of the power in each bin, and then the highest of those.
const float *spectrogram_frame(const spectrogram *s, uint32_t index);
