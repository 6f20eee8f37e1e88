// The blocking face of a transcription.
#include "native/wait.h"
#include "platform/platform.h"
#include "speech/transcription.h"

bool gnl_transcription_wait(gnl_transcription *transcription, double seconds, gnl_error *error) {
    if (!transcription)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_transcription_wait was given NULL; check the result of gnl_transcription_start");
    const gnl_transcript *transcript = &transcription->transcript;
    double before = transcript->seconds, start = platform_seconds(), stirred = start;
    for (uint64_t progress = transcription->progress; gnl_transcription_poll(transcription, error);
         progress = transcription->progress) {
        double now = platform_seconds();
        // Only its own polls could end another transcription's turn.
        bool held_up = transcription->transcriber->user && transcription->transcriber->user != transcription;
        if (transcript->done || transcript->seconds > before || transcription_is_starved(transcription) || held_up ||
            now - start >= seconds)
            return true;
        if (progress == transcription->progress)
            wait_a_moment(transcription->transcriber->model->device, stirred);
        else
            stirred = now;
    }
    return false;
}
