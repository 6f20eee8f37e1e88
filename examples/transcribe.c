// Prints what is said in a recording, with the time at which each sentence starts.
//
//     transcribe WHISPER_FOLDER RECORDING
#include <gunnel.h>
#include <stdio.h>

static bool print_segments(gnl_transcription *transcription, gnl_error *error) {
    const gnl_transcript *transcript = gnl_transcription_result(transcription);
    for (size_t printed = 0; !transcript->done;) {
        if (!gnl_transcription_wait(transcription, 1, error))
            return false;
        for (; printed < transcript->segment_count; printed++)
            printf("%7.2f %s\n", transcript->segments[printed].start, transcript->segments[printed].text);
    }
    return true;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: transcribe WHISPER_FOLDER RECORDING\n", stderr);
        return 2;
    }
    gnl_error error;
    const gnl_transcription_desc desc = {.recording = gnl_recording_open(arguments[2], &error)};
    gnl_device *device = desc.recording ? gnl_device_open(NULL, &error) : NULL;
    gnl_model *model = device ? gnl_model_load(device, &(gnl_model_desc){.path = arguments[1]}, &error) : NULL;
    gnl_transcriber *transcriber = model ? gnl_transcriber_create(model, &error) : NULL;
    gnl_transcription *transcription = transcriber ? gnl_transcription_start(transcriber, &desc, &error) : NULL;
    bool done = transcription && print_segments(transcription, &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);

    gnl_transcription_free(transcription);
    gnl_transcriber_free(transcriber);
    gnl_model_free(model);
    gnl_device_close(device);
    gnl_recording_close(desc.recording);
    return done ? 0 : 1;
}
