// libsndfile passes over much damage in silence, so what a file states is checked against what it has.
#include "audio/wrappers.h"
#include "base/numbers.h"

#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_SAMPLES = 65536, // of all channels
    OGG_HEADER = 27,
    OGG_LARGEST_PAGE = OGG_HEADER + 255 + 255 * 255,
};

typedef struct sndfile_decoder {
    sound_decoder base;
    SNDFILE *file;
    SF_INFO info;
    sf_count_t frames_read;
    float buffer[BUFFER_SAMPLES];
} sndfile_decoder;

static sf_count_t length_of(void *bytes) {
    return (sf_count_t)((sound_bytes *)bytes)->length;
}

static sf_count_t position_of(void *bytes) {
    return (sf_count_t)((sound_bytes *)bytes)->position;
}

static sf_count_t seek_to(sf_count_t offset, int whence, void *user) {
    sound_bytes *bytes = user;
    uint64_t from = whence == SEEK_CUR ? bytes->position : 0;
    uint64_t position = (whence == SEEK_END ? bytes->length : from) + (uint64_t)offset;
    if (position > INT64_MAX)
        return -1;
    bytes->position = position;
    return (sf_count_t)position;
}

static sf_count_t read_bytes(void *into, sf_count_t count, void *bytes) {
    return count > 0 ? (sf_count_t)sound_bytes_read(bytes, into, (size_t)count) : 0;
}

static bool refuse_damage(const char *fault, gnl_error *error) {
    size_t length = strlen(fault);
    return FAIL(error, GNL_ERROR_FORMAT, "the recording is damaged (%.*s); " DAMAGE_REMEDY,
                (int)(length - (length && fault[length - 1] == '.')), fault);
}

static bool states_length(const sndfile_decoder *d) {
    return d->info.frames > 0 && d->info.frames < SF_COUNT_MAX;
}

static bool read_samples(sound_decoder *self, float *samples, size_t room, size_t *count, gnl_error *error) {
    sndfile_decoder *d = (sndfile_decoder *)self;
    size_t channels = (size_t)d->info.channels;
    sf_count_t frames = sf_readf_float(d->file, d->buffer, (sf_count_t)MIN(room, BUFFER_SAMPLES / channels));
    if (sf_error(d->file))
        return refuse_damage(sf_strerror(d->file), error);
    *count = frames > 0 ? (size_t)frames : 0;
    d->frames_read += (sf_count_t)*count;
    for (size_t i = 0; i < *count; i++) {
        float sum = 0;
        for (size_t channel = 0; channel < channels; channel++)
            sum += d->buffer[i * channels + channel];
        samples[i] = sum / (float)channels;
    }
    // Compressed formats may end within their last block.
    return *count || !states_length(d) || d->frames_read + d->info.samplerate / 8 >= d->info.frames ||
           refuse_damage("part of its sound is missing", error);
}

static void close_decoder(sound_decoder *self) {
    sndfile_decoder *d = (sndfile_decoder *)self;
    if (d->file)
        sf_close(d->file);
    free(d);
}

// A program that writes to a pipe cannot know the length, and states about 2 GB or 4 GB.
static bool check_wav(SNDFILE *file, uint64_t file_bytes, gnl_error *error) {
    SF_CHUNK_INFO chunk = {.id = "data", .id_size = 4};
    SF_CHUNK_ITERATOR *found = sf_get_chunk_iterator(file, &chunk);
    bool stated = found && sf_get_chunk_size(found, &chunk) == 0 && chunk.datalen < 0x7ff00000;
    return !stated || chunk.datalen <= file_bytes || refuse_damage("it is cut short", error);
}

// Its first chunk states the length of the sound: 0 or -1 where it was written to a pipe.
static bool check_rf64(sound_bytes *bytes, gnl_error *error) {
    enum { DATA_LENGTH = 28 };
    uint8_t field[8];
    sound_bytes_peek(bytes, DATA_LENGTH, field, sizeof field);
    uint64_t stated = little_endian(field, sizeof field);
    return stated <= bytes->length || stated >= INT64_MAX || refuse_damage("it is cut short", error);
}

static bool check_flac(const sndfile_decoder *d, gnl_error *error) {
    return !states_length(d) ||
           (sf_seek(d->file, d->info.frames - 1, SEEK_SET) >= 0 && sf_seek(d->file, 0, SEEK_SET) == 0) ||
           refuse_damage("it is cut short", error);
}

// Its last page must be whole, and of the first page's stream, since libsndfile reads no other.
static bool check_ogg(sndfile_decoder *d, sound_bytes *bytes, gnl_error *error) {
    enum { SERIAL = 14, SEGMENTS = 26 };
    _Static_assert(sizeof d->buffer >= OGG_LARGEST_PAGE + OGG_HEADER + 255, "the buffer holds a page and a header");
    uint64_t position = bytes->position;
    uint8_t first[OGG_HEADER], *tail = (uint8_t *)d->buffer;
    sound_bytes_peek(bytes, 0, first, sizeof first);
    bytes->position = bytes->length - MIN(bytes->length, OGG_LARGEST_PAGE);
    size_t length = sound_bytes_read(bytes, tail, OGG_LARGEST_PAGE), at = length;
    bytes->position = position;
    while (at && memcmp(tail + at, "OggS", 5) != 0)
        at--;
    size_t end = at + OGG_HEADER + tail[at + SEGMENTS];
    for (size_t i = 0; i < tail[at + SEGMENTS]; i++)
        end += tail[at + OGG_HEADER + i];
    if (memcmp(tail + at, "OggS", 5) != 0 || end > length)
        return refuse_damage("it is cut short", error);
    return memcmp(first + SERIAL, tail + at + SERIAL, 4) == 0 ||
           FAIL(error, GNL_ERROR_UNSUPPORTED, "the recording is an Ogg file of several streams; " CONVERT_REMEDY);
}

static bool check(sndfile_decoder *d, sound_bytes *bytes, gnl_error *error) {
    switch (d->info.format & SF_FORMAT_TYPEMASK) {
    case SF_FORMAT_WAV:
    case SF_FORMAT_WAVEX:
        return check_wav(d->file, bytes->length, error);
    case SF_FORMAT_RF64:
        return check_rf64(bytes, error);
    case SF_FORMAT_FLAC:
        return check_flac(d, error);
    case SF_FORMAT_OGG:
        return check_ogg(d, bytes, error);
    default:
        return true;
    }
}

sound_decoder *sndfile_open(sound_bytes *bytes, gnl_error *error) {
    sndfile_decoder *d = calloc(1, sizeof *d);
    if (!d) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    SF_VIRTUAL_IO calls = {.get_filelen = length_of, .seek = seek_to, .read = read_bytes, .tell = position_of};
    d->file = sf_open_virtual(&calls, SFM_READ, &d->info, bytes);
    d->base = (sound_decoder){read_samples, close_decoder, (uint32_t)d->info.samplerate,
                              d->file && states_length(d) ? (double)d->info.frames / d->info.samplerate : 0};
    // libsndfile keeps the cause in a global, which another thread may be setting.
    if (d->file
            ? check(d, bytes, error)
            : FAIL(error, GNL_ERROR_FORMAT,
                   "the recording's headers are damaged, or name an encoding that is not supported; " CONVERT_REMEDY))
        return &d->base;
    close_decoder(&d->base);
    return NULL;
}
