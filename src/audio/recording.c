// Tells a sound file's format by its bytes, and brings its samples to the models' rate.
#include "audio/recording.h"

#include "audio/wrappers.h"
#include "base/numbers.h"
#include "platform/platform.h"
#include "speech/recording.h"

#include <soxr.h>
#include <stdlib.h>

enum { LOWEST_RATE = 1000, HIGHEST_RATE = 1536000, DECODED_SAMPLES = 8192 };

typedef struct file_recording {
    gnl_recording base;
    sound_bytes bytes;
    sound_decoder *decoder;
    soxr_t resampler; // NULL when the rate is right
    float decoded[DECODED_SAMPLES];
    size_t decoded_count, used;
    bool ended, has_sound;
} file_recording;

size_t sound_bytes_read(sound_bytes *bytes, void *into, size_t count) {
    count = (size_t)MIN(count, bytes->length - MIN(bytes->position, bytes->length));
    uint64_t offset = bytes->start + bytes->position;
    if (count && bytes->memory) {
        memcpy(into, bytes->memory + offset, count);
    } else if (count) {
        bool placed = bytes->file_position == offset || platform_seek(bytes->file, offset);
        count = placed ? fread(into, 1, count, bytes->file) : 0;
        bytes->file_position = placed ? offset + count : UINT64_MAX;
    }
    bytes->position += count;
    return count;
}

static bool resample(file_recording *r, float *samples, size_t room, size_t *count, gnl_error *error) {
    for (bool flushed = false; !*count && !flushed; flushed = r->ended) {
        if (r->used == r->decoded_count && !r->ended) {
            if (!r->decoder->read(r->decoder, r->decoded, DECODED_SAMPLES, &r->decoded_count, error))
                return false;
            r->used = 0;
            r->ended = r->decoded_count == 0;
        }
        size_t taken = 0;
        if (soxr_process(r->resampler, r->ended ? NULL : r->decoded + r->used, r->decoded_count - r->used, &taken,
                         samples, room, count))
            return FAIL_MEMORY(error);
        r->used += taken;
    }
    return true;
}

static bool read_samples(gnl_recording *self, float *samples, size_t room, size_t *count, gnl_error *error) {
    file_recording *r = (file_recording *)self;
    *count = 0;
    bool read = r->resampler ? resample(r, samples, room, count, error)
                             : r->decoder->read(r->decoder, samples, room, count, error);
    if (r->bytes.file && ferror(r->bytes.file))
        return FAIL(error, GNL_ERROR_IO, "the recording cannot be read; check its disk, or copy it again");
    r->has_sound |= *count > 0;
    return read && (r->has_sound || FAIL(error, GNL_ERROR_FORMAT,
                                         "the recording has no sound, so it is blank or damaged; " DAMAGE_REMEDY));
}

// ---- Formats ----

typedef struct signature {
    const char *bytes;   // a dot stands for any
    const char *refused; // the format's name, if it is not read
} signature;

// libsndfile knows many more formats, and would print in some. So these fix all the bytes by which it tells its own.
static const signature signatures[] = {
    {"RIFF....WAVE", NULL},
    {"RIFX....WAVE", NULL},
    {"RF64....WAVE", NULL},
    {"riff", NULL},
    {"fLaC", NULL},
    {"OggS", NULL},
    {"FORM....AIF", NULL},
    {"....ftyp", "MP4 or M4A"},
    {"RIFF....AVI ", "AVI"},
    {"#!AMR", "AMR"},
    {"\x1a\x45\xdf\xa3", "WebM or Matroska"},
    {"caff", "CAF"},
    {"\xff\xf1", "AAC"},
    {"\xff\xf9", "AAC"},
    {"\x30\x26\xb2", "WMA"},
};

static const signature *signature_of(const uint8_t *head) {
    for (const signature *s = signatures; s < signatures + COUNT_OF(signatures); s++) {
        size_t same = 0;
        while (s->bytes[same] && (s->bytes[same] == '.' || (uint8_t)s->bytes[same] == head[same]))
            same++;
        if (!s->bytes[same])
            return s;
    }
    return NULL;
}

static sound_decoder *open_decoder(sound_bytes *bytes, gnl_error *error) {
    bool tagged = drop_opening_tags(bytes);
    uint8_t head[12];
    sound_bytes_peek(bytes, 0, head, sizeof head);
    const signature *found = signature_of(head);
    if (!found || memcmp(head, "fLaC", 4) == 0)
        drop_closing_tags(bytes);
    if (found && !found->refused)
        return (drop_wav_around_mp3(bytes) ? mp3_open : sndfile_open)(bytes, error);
    // The bits of layer I are also those of UTF-16's byte order mark.
    bool has_frame = head[0] == 0xff && (head[1] & 0xe0) == 0xe0 && (head[1] & 6) != 0 && (head[1] & 6) != 6;
    if (!found && (has_frame || tagged))
        return mp3_open(bytes, error);
    if (found)
        error_set(error, GNL_ERROR_UNSUPPORTED, "the recording is %s, and not WAV, FLAC, MP3 or Ogg; " CONVERT_REMEDY,
                  found->refused);
    else if (bytes->length)
        error_set(error, GNL_ERROR_UNSUPPORTED, "the recording is not WAV, FLAC, MP3 or Ogg; " CONVERT_REMEDY);
    else
        error_set(error, GNL_ERROR_FORMAT, "the recording is an empty file; make or copy it again");
    return NULL;
}

static bool begin(file_recording *r, gnl_error *error) {
    if (!(r->decoder = open_decoder(&r->bytes, error)))
        return false;
    uint32_t rate = r->decoder->rate;
    r->base = (gnl_recording){read_samples, r->decoder->seconds};
    if (rate < LOWEST_RATE || rate > HIGHEST_RATE)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "the recording states %u samples a second, and the limits are %d and %d; " CONVERT_REMEDY, rate,
                    LOWEST_RATE, HIGHEST_RATE);
    if (r->base.seconds > GNL_SPEECH_MAX_HOURS * 3600)
        return recording_refuse_length(error);
    return rate == GNL_SPEECH_RATE || (r->resampler = soxr_create(rate, GNL_SPEECH_RATE, 1, NULL, NULL, NULL, NULL)) ||
           FAIL_MEMORY(error);
}

static gnl_recording *open_bytes(sound_bytes bytes, gnl_error *error) {
    file_recording *r = calloc(1, sizeof *r);
    if (r)
        r->bytes = bytes;
    else if (bytes.file)
        fclose(bytes.file);
    if (r ? begin(r, error) : FAIL_MEMORY(error))
        return &r->base;
    gnl_recording_close((gnl_recording *)r);
    return NULL;
}

gnl_recording *recording_open_file(FILE *file, uint64_t length, gnl_error *error) {
    return open_bytes((sound_bytes){.file = file, .length = length, .file_position = UINT64_MAX}, error);
}

gnl_recording *gnl_recording_open_bytes(const void *bytes, size_t length, gnl_error *error) {
    return open_bytes((sound_bytes){.memory = bytes, .length = bytes ? length : 0}, error);
}

void gnl_recording_close(gnl_recording *recording) {
    file_recording *r = (file_recording *)recording;
    if (!r)
        return;
    if (r->decoder)
        r->decoder->close(r->decoder);
    if (r->bytes.file)
        fclose(r->bytes.file);
    soxr_delete(r->resampler);
    free(r);
}
