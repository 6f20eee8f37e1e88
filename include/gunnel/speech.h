// Speech to text, with Whisper models.
//
// Open a recording, start a transcription of it, and call gnl_transcription_wait until its transcript is done:
// examples/transcribe.c. Only that wait blocks, and only a recording reads a file.
#ifndef GUNNEL_SPEECH_H
#define GUNNEL_SPEECH_H

#include "model.h"

enum {
    GNL_SPEECH_RATE = 16000,   // samples in a second of the sound that models hear
    GNL_SPEECH_MAX_HOURS = 48, // of one recording
};

// ---- Recordings ----

// A WAV, FLAC, MP3 or Ogg file, at any rate and with any number of channels. It is decoded as it is needed.
typedef struct gnl_recording gnl_recording;

// These two check the headers. A library that was built without GUNNEL_AUDIO refuses every file.
// A pipe, or standard input as "-", is first read to its end, into a temporary file of at most 16 GiB.
GNL_API gnl_recording *gnl_recording_open(const char *path, gnl_error *error);
// The bytes are those of such a file, and must outlive the recording.
GNL_API gnl_recording *gnl_recording_open_bytes(const void *bytes, size_t length, gnl_error *error);
GNL_API void gnl_recording_close(gnl_recording *recording);
// What its headers state, which for MP3 may be an estimate; 0 when they do not.
GNL_API double gnl_recording_seconds(const gnl_recording *recording);
// Decodes up to `room` more samples, as one channel at GNL_SPEECH_RATE. `count` is 0 only at the end.
GNL_API bool gnl_recording_read(gnl_recording *recording, float *samples, size_t room, size_t *count, gnl_error *error);

// ---- Transcripts ----

typedef struct gnl_segment {
    double start, end; // in seconds
    const char *text;  // UTF-8, with the space that parts it from the segment before, if the language has one
    const int32_t *tokens;
    size_t token_count; // with those of its timestamps
    // Of the window of 30 seconds that it came from.
    double window_start, temperature, average_logprob, no_speech_probability;
} gnl_segment;

typedef struct gnl_transcript {
    const gnl_segment *segments; // more are added, and none changes
    size_t segment_count;
    const char *language; // a code such as "en", once it is known; else empty
    bool translated;
    double seconds; // of the sound that is dealt with; in the end, of all
    bool done;
} gnl_transcript;

typedef enum gnl_transcript_format {
    GNL_TRANSCRIPT_TEXT, // a line for each segment
    GNL_TRANSCRIPT_JSON, // OpenAI's verbose_json
    GNL_TRANSCRIPT_SRT,
    GNL_TRANSCRIPT_VTT,
} gnl_transcript_format;

// The segments from number `first` on. Except in JSON, that continues what the ones before gave. Release it with
// gnl_free.
GNL_API char *gnl_transcript_write(const gnl_transcript *transcript, gnl_transcript_format format, size_t first,
                                   gnl_error *error);

// ---- Transcribing ----

// The GPU's side of the work. Transcriptions that share it take turns. Free them first, and it before its model.
typedef struct gnl_transcriber gnl_transcriber;

GNL_API gnl_transcriber *gnl_transcriber_create(gnl_model *model, gnl_error *error);
GNL_API void gnl_transcriber_free(gnl_transcriber *transcriber);

// The code of a language, from its code, its English name or a locale such as "pt-BR". NULL when Whisper has none such.
GNL_API const char *gnl_language_code(const char *name);

typedef struct gnl_transcription gnl_transcription;

typedef struct gnl_transcription_desc {
    gnl_recording *recording; // borrowed until the transcription is freed; without it, use gnl_transcription_add
    const char *language;     // that is spoken, as "de" or "German"; NULL detects it
    const char *prompt;       // text in the style that is wanted, with names as they are spelled
    bool translate;           // into English
    bool no_timestamps;       // a recording of up to 30 seconds then gives one segment, a little sooner
    float temperature;        // from 0, which takes the likeliest tokens, to 1
} gnl_transcription_desc;

// Any thread may call this, as it changes nothing shared. The strings are copied.
GNL_API gnl_transcription *gnl_transcription_start(gnl_transcriber *transcriber, const gnl_transcription_desc *desc,
                                                   gnl_error *error);
// Also ends it, finished or not.
GNL_API void gnl_transcription_free(gnl_transcription *transcription);

// For sound that is no recording: one channel at GNL_SPEECH_RATE, from -1 to 1. Add no more samples than there is room
// for; polling makes room. Work begins after five minutes of sound, or at its end.
GNL_API size_t gnl_transcription_room(const gnl_transcription *transcription);
GNL_API bool gnl_transcription_add(gnl_transcription *transcription, const float *samples, size_t count,
                                   gnl_error *error);
GNL_API void gnl_transcription_end(gnl_transcription *transcription);

// Takes what the GPU has finished, gives it more, and reads a little of any recording. A failure is final.
GNL_API bool gnl_transcription_poll(gnl_transcription *transcription, gnl_error *error);
// True while only the GPU can bring it further. Otherwise it is done, needs samples, or can go on at the next poll.
GNL_API bool gnl_transcription_is_busy(const gnl_transcription *transcription);
// Polls until the transcript has come further, more samples must be added, or `seconds` have passed.
GNL_API bool gnl_transcription_wait(gnl_transcription *transcription, double seconds, gnl_error *error);
// What there is so far. It is valid until the next poll or wait.
GNL_API const gnl_transcript *gnl_transcription_result(const gnl_transcription *transcription);

#endif
