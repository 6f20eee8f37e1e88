// Narrows a file's bytes to its sound, which the decoders then take for the whole file.
#pragma once

#include "audio/decoder.h"

// Fills what lies past the end with zeros, and leaves `position` as it is.
void sound_bytes_peek(sound_bytes *bytes, uint64_t position, uint8_t *into, size_t count);
uint64_t little_endian(const uint8_t *bytes, size_t count);

// ID3v2. False when there is none.
bool drop_opening_tags(sound_bytes *bytes);
// ID3v1 and APE, which decoders may take for damage.
void drop_closing_tags(sound_bytes *bytes);
// Recorders of calls write MP3 into WAV files. False for any other file.
bool drop_wav_around_mp3(sound_bytes *bytes);
