#include "commands.h"
#include "formats/file_names.h"
#include "input.h"
#include "output.h"
#include "setup.h"

#include <math.h>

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
    if (desc.language && !name_matches(desc.language, "auto") && !gnl_language_code(desc.language))
        return MISUSE(call, error, "--language takes a code such as en or de, not '%.40s'", desc.language);
    desc.no_timestamps = format == GNL_TRANSCRIPT_TEXT;

    setup loaded = {0};
    bool done = (!desc.prompt || input_check(span_of(desc.prompt), "the text of -p", error)) &&
                (desc.recording = gnl_recording_open(call->file ? call->file : "-", error)) &&
                setup_find(&loaded, call, error) && load_and_transcribe(&loaded, call, &desc, format, error);
    setup_close(&loaded);
    gnl_recording_close(desc.recording);
    return done;
}
