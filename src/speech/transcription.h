// One recording, from its samples to its segments, a window at a time.
#pragma once

#include "speech/segments.h"
#include "speech/silence.h"

typedef enum transcription_phase { PHASE_LISTENING, PHASE_DETECTING, PHASE_DECODING } transcription_phase;

struct gnl_transcription {
    gnl_transcriber *transcriber;
    gnl_transcription_desc desc; // without its strings
    uint32_t language;           // its token; 0 until it is known
    uint32_t *prompt;            // the user's text, and room for the rest of a pass's prompt
    uint32_t text_tokens;

    spectrogram *sound;
    float *samples; // room for a read of the recording
    uint64_t sample_count;
    bool ended;
    float peak; // the highest level, in the frames before the next
    uint32_t peak_frames;
    background surroundings;

    transcription_phase phase;
    sound_window window;
    uint32_t window_language, attempts;

    segment_list segments;
    gnl_transcript transcript;
    gnl_error failure;
    bool sound_failed; // the failure is the recording's
    uint64_t progress; // goes up whenever a poll gets something done
};

// Lets go of the transcriber, in the middle of a window too.
void transcription_end_turn(gnl_transcription *t);
// True when no poll can get anything done until more samples are added.
bool transcription_is_starved(const gnl_transcription *t);
