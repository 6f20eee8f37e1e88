// MP3, through the library that libsndfile would use. That would let it print, and would stop at a guess of the length
// where the bit rate varies.
#define MPG123_PORTABLE_API
#include "audio/decoder.h"

#include <mpg123.h>
#include <stdlib.h>

#if MPG123_API_VERSION < 49 // 1.32
#define mpg123_open_handle64 mpg123_open_handle
#endif

typedef struct mp3_decoder {
    sound_decoder base;
    mpg123_handle *handle;
} mp3_decoder;

static int read_bytes(void *bytes, void *into, size_t count, size_t *got) {
    *got = sound_bytes_read(bytes, into, count);
    return 0;
}

static bool refuse_damage(const char *fault, gnl_error *error) {
    return FAIL(error, GNL_ERROR_FORMAT, "the recording is damaged (%s); " DAMAGE_REMEDY, fault);
}

static bool read_samples(sound_decoder *self, float *samples, size_t room, size_t *count, gnl_error *error) {
    size_t bytes = 0;
    int outcome = MPG123_NEW_FORMAT;
    while (!bytes && (outcome == MPG123_NEW_FORMAT || outcome == MPG123_OK))
        outcome = mpg123_read(((mp3_decoder *)self)->handle, samples, room * sizeof *samples, &bytes);
    *count = bytes / sizeof *samples;
    // Its frames were all found when it was opened, so this is whatever follows them.
    (void)error;
    return true;
}

static void close_decoder(sound_decoder *self) {
    mpg123_delete(((mp3_decoder *)self)->handle);
    free(self);
}

// Counts the frames without decoding them. As it cannot seek, mpg123 knows a length only if the file states one.
static bool survey(mp3_decoder *d, gnl_error *error) {
    int64_t frames = 0, stated = 0;
    for (int outcome; (outcome = mpg123_framebyframe_next(d->handle)) == MPG123_OK || outcome == MPG123_NEW_FORMAT;) {
        struct mpg123_frameinfo2 frame;
        if (mpg123_info2(d->handle, &frame) != MPG123_OK)
            break;
        if (frames++ == 0) {
            stated = mpg123_framelength64(d->handle);
            d->base.rate = (uint32_t)frame.rate;
        }
        if (frame.rate != (long)d->base.rate)
            return FAIL(error, GNL_ERROR_FORMAT,
                        "the recording is damaged, or joins parts of different sample rates; " CONVERT_REMEDY);
        d->base.seconds += mpg123_tpf(d->handle);
    }
    if (frames < 2)
        return refuse_damage("it has no MP3 frames", error);
    return frames + 2 >= stated || refuse_damage("part of its sound is missing", error);
}

static bool start(const mp3_decoder *d, sound_bytes *bytes, gnl_error *error) {
    bytes->position = 0;
    return mpg123_open_handle64(d->handle, bytes) == MPG123_OK || refuse_damage(mpg123_strerror(d->handle), error);
}

sound_decoder *mp3_open(sound_bytes *bytes, gnl_error *error) {
    mp3_decoder *d = calloc(1, sizeof *d);
    if (!d || !(d->handle = mpg123_new(NULL, NULL))) {
        free(d);
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    d->base = (sound_decoder){.read = read_samples, .close = close_decoder};
    long flags = MPG123_QUIET | MPG123_MONO_MIX | MPG123_FORCE_FLOAT | MPG123_SKIP_ID3V2 | MPG123_SEEKBUFFER;
    mpg123_param2(d->handle, MPG123_ADD_FLAGS, flags, 0);
    mpg123_param2(d->handle, MPG123_RESYNC_LIMIT, -1, 0);
    mpg123_reader64(d->handle, read_bytes, NULL, NULL);
    if (start(d, bytes, error) && survey(d, error) && start(d, bytes, error))
        return &d->base;
    close_decoder(&d->base);
    return NULL;
}
