// What a transcription needs of a recording. src/audio makes them, so that the core links no decoder.
#pragma once

#include "gunnel/speech.h"

// A maker's own struct begins with this.
struct gnl_recording {
    bool (*read)(gnl_recording *self, float *samples, size_t room, size_t *count, gnl_error *error);
    double seconds;
};

// Sets the error for sound past GNL_SPEECH_MAX_HOURS, and returns false.
bool recording_refuse_length(gnl_error *error);
