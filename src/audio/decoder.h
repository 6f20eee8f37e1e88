// Decoders of sound files. Each gives one channel at the file's own rate.
#pragma once

#include "base/error.h"

#include <stdio.h>

// A file, or bytes in memory.
typedef struct sound_bytes {
    FILE *file;
    const uint8_t *memory;
    uint64_t start; // in either, from which `length` and `position` count
    uint64_t length, position;
    uint64_t file_position;
} sound_bytes;

// Reads at `position`, and moves it on. It gives fewer bytes only at the end, or if the file fails.
size_t sound_bytes_read(sound_bytes *bytes, void *into, size_t count);

// A decoder's own struct begins with this.
typedef struct sound_decoder {
    // `count` is 0 only at the end.
    bool (*read)(struct sound_decoder *self, float *samples, size_t room, size_t *count, gnl_error *error);
    void (*close)(struct sound_decoder *self);
    uint32_t rate;
    double seconds; // 0 when the file does not tell
} sound_decoder;

// WAV, FLAC and Ogg, and the rest of what libsndfile reads.
sound_decoder *sndfile_open(sound_bytes *bytes, gnl_error *error);
sound_decoder *mp3_open(sound_bytes *bytes, gnl_error *error);

#define CONVERT_REMEDY "convert it with: ffmpeg -i INPUT -vn -ac 1 -ar 16000 OUTPUT.flac"
#define DAMAGE_REMEDY "copy it again, or save what is left with: ffmpeg -i INPUT -vn -ac 1 -ar 16000 OUTPUT.flac"
