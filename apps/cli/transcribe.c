#include "audio/recording.h"
#include "base/numbers.h"
#include "commands.h"
#include "formats/file_names.h"
#include "input.h"
#include "output.h"
#include "platform/platform.h"
#include "setup.h"
#include "speech/languages.h"

#include <errno.h>
#include <math.h>

#define MOST_PIPED_BYTES (16384 * MIB)

static bool parse_format(invocation *call, const char *name, gnl_transcript_format *format, gnl_error *error) {
    static const char *const names[] = {[GNL_TRANSCRIPT_TEXT] = "text",
                                        [GNL_TRANSCRIPT_JSON] = "json",
                                        [GNL_TRANSCRIPT_SRT] = "srt",
                                        [GNL_TRANSCRIPT_VTT] = "vtt"};
    const char *usual = name_matches(name, "txt") ? "text" : name;
    for (*format = GNL_TRANSCRIPT_TEXT; *format <= GNL_TRANSCRIPT_VTT; ++*format)
        if (name_matches(name_matches(name, "verbose_json") ? "json" : usual, names[*format]))
            return true;
    return MISUSE(call, error, "--format takes text, json, srt or vtt, not '%.40s'", name);
}

// Decoders seek, so a pipe goes to a file first.
static gnl_recording *open_piped(FILE *pipe, gnl_error *error) {
    FILE *copy = pipe ? tmpfile() : NULL;
    char block[65536];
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

static gnl_recording *open_recording(const char *path, gnl_error *error) {
    if (strcmp(path, "-") == 0)
        return open_piped(stdin, error);
    if (platform_path_kind(path, NULL) != PATH_OTHER)
        return gnl_recording_open(path, error);
    FILE *pipe = platform_open(path, "rb");
    gnl_recording *recording = open_piped(pipe, error);
    if (pipe)
        fclose(pipe);
    return recording;
}

static bool print_segments(const gnl_transcript *transcript, gnl_transcript_format format, size_t first,
                           gnl_error *error) {
    char *written = gnl_transcript_write(transcript, format, first, error);
    if (!written)
        return false;
    output_text(span_of(written));
    gnl_free(written);
    return output_flush(error);
}

// Segments are printed as they come, except in JSON.
static bool transcribe(gnl_transcription *work, double seconds, gnl_transcript_format format, gnl_error *error) {
    const gnl_transcript *transcript = gnl_transcription_result(work);
    progress_bar bar = {0};
    bool fine = true;
    for (size_t printed = 0; fine && !transcript->done;) {
        progress_draw(&bar, "seconds transcribed", (uint64_t)transcript->seconds, (uint64_t)ceil(seconds), false);
        fine = gnl_transcription_wait(work, 0.1, error);
        if (fine && (transcript->done || (format != GNL_TRANSCRIPT_JSON && transcript->segment_count > printed))) {
            progress_erase(&bar);
            fine = print_segments(transcript, format, printed, error);
            printed = transcript->segment_count;
        }
    }
    progress_erase(&bar);
    return fine;
}

static bool load_and_transcribe(setup *loaded, const invocation *call, const gnl_transcription_desc *desc,
                                gnl_transcript_format format, gnl_error *error) {
    // Its shaders compile while the weights are on their way.
    gnl_transcriber *transcriber =
        setup_begin_load(loaded, call, error) ? gnl_transcriber_create(loaded->model, error) : NULL;
    gnl_transcription *work = transcriber ? gnl_transcription_start(transcriber, desc, error) : NULL;
    bool done = work && setup_finish_load(loaded, 0, error) &&
                transcribe(work, gnl_recording_seconds(desc->recording), format, error);
    gnl_transcription_free(work);
    gnl_transcriber_free(transcriber);
    return done;
}

bool command_transcribe(invocation *call, gnl_error *error) {
    gnl_transcription_desc desc = {0};
    const char *format_name = "text";
    const option table[] = {
        {"--format", "KIND", OPTION_STRING, (void *)&format_name, .help = "text (the default), json, srt or vtt"},
        {"--language", "CODE", OPTION_STRING, (void *)&desc.language, "that is spoken, such as de (default: detect it)",
         .letter = 'l'},
        {"--translate", NULL, OPTION_FLAG, &desc.translate, .help = "write in English, whatever is spoken"},
        {"--prompt", "TEXT", OPTION_STRING, (void *)&desc.prompt, "text that shows how to spell names, and the style",
         .letter = 'p'},
        {"--temperature", "T", OPTION_REAL, &desc.temperature, "from 0, the default, to 1", .most = 1},
        {0},
    };
    call->takes_file = true;
    gnl_transcript_format format = GNL_TRANSCRIPT_TEXT;
    if (!options_parse(call, table, error) || !parse_format(call, format_name, &format, error))
        return false;
    if (!call->file && !system_input_is_piped())
        return MISUSE(call, error, "transcribe needs a MODEL and then a FILE: WAV, FLAC, MP3 or Ogg");
    if (desc.language && !name_matches(desc.language, "auto") && !language_find(span_of(desc.language)))
        return MISUSE(call, error, "--language takes a code such as en or de, not '%.40s'", desc.language);
    desc.no_timestamps = format == GNL_TRANSCRIPT_TEXT;

    setup loaded = {0};
    bool done = (!desc.prompt || input_check(span_of(desc.prompt), "the text of -p", error)) &&
                (desc.recording = open_recording(call->file ? call->file : "-", error)) &&
                setup_find(&loaded, call, error) && load_and_transcribe(&loaded, call, &desc, format, error);
    setup_close(&loaded);
    gnl_recording_close(desc.recording);
    return done;
}
