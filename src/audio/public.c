// The calls on recordings that need no decoder, and what stands in for the others in a build without them.
#include "audio/recording.h"
#include "base/numbers.h"
#include "platform/platform.h"
#include "speech/recording.h"

#include <errno.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#define MOST_PIPED_BYTES (16384 * MIB)

// Decoders seek, so a pipe goes to a file first.
static gnl_recording *open_piped(FILE *pipe, gnl_error *error) {
    FILE *copy = tmpfile();
    char block[16384];
    uint64_t length = 0;
    for (size_t count;
         copy && !ferror(copy) && length <= MOST_PIPED_BYTES && (count = fread(block, 1, sizeof block, pipe));)
        length += fwrite(block, 1, count, copy);
    if (length > MOST_PIPED_BYTES)
        error_set(error, GNL_ERROR_LIMIT, "a piped recording may have at most 16 GiB; give it as a file");
    else if (!copy || fflush(copy) != 0 || ferror(copy) || ferror(pipe))
        error_set(error, GNL_ERROR_IO, "cannot copy the piped recording: %s; give it as a file", strerror(errno));
    else
        return recording_open_file(copy, length, error);
    if (copy)
        fclose(copy);
    return NULL;
}

gnl_recording *gnl_recording_open(const char *path, gnl_error *error) {
    if (path && strcmp(path, "-") == 0) {
#ifdef _WIN32
        _setmode(_fileno(stdin), _O_BINARY);
#endif
        return open_piped(stdin, error);
    }
    uint64_t length = 0;
    path_kind kind = path ? platform_path_kind(path, &length) : PATH_MISSING;
    FILE *file = kind == PATH_FILE || kind == PATH_OTHER ? platform_open(path, "rb") : NULL;
    if (file && kind == PATH_FILE)
        return recording_open_file(file, length, error);
    if (file) {
        gnl_recording *recording = open_piped(file, error);
        fclose(file);
        return recording;
    }
    if (kind == PATH_MISSING)
        error_set(error, GNL_ERROR_IO, "there is no recording %s; check its path", path ? path : "at NULL");
    else if (kind == PATH_FOLDER)
        error_set(error, GNL_ERROR_IO, "%s is not a file; give a WAV, FLAC, MP3 or Ogg file", path);
    else
        error_set(error, GNL_ERROR_IO, "cannot open %s: %s", path, strerror(errno));
    return NULL;
}

double gnl_recording_seconds(const gnl_recording *recording) {
    return recording->seconds;
}

bool gnl_recording_read(gnl_recording *recording, float *samples, size_t room, size_t *count, gnl_error *error) {
    if (!recording || !samples || !room || !count)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_recording_read needs a recording, and room for samples and their count");
    return recording->read(recording, samples, room, count, error);
}

#ifdef GNL_WITHOUT_AUDIO
gnl_recording *gnl_recording_open_bytes(const void *bytes, size_t length, gnl_error *error) {
    (void)bytes, (void)length;
    error_set(error, GNL_ERROR_UNSUPPORTED, "this build of gunnel reads no recordings; build it with GUNNEL_AUDIO=ON");
    return NULL;
}

gnl_recording *recording_open_file(FILE *file, uint64_t length, gnl_error *error) {
    fclose(file);
    return gnl_recording_open_bytes(NULL, (size_t)length, error);
}

void gnl_recording_close(gnl_recording *recording) {
    (void)recording;
}
#endif
