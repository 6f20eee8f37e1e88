#include "engine/speech.h"

#include "speech/transcription.h"

#include <stdlib.h>

#ifdef GNL_CHAT_ONLY
// No model of this build transcribes, and these keep the linker from the code that would.
bool speech_open(gnl_engine *engine, gnl_error *error) {
    return FAIL(error, GNL_ERROR_UNSUPPORTED, "this build cannot run %s", engine->model->info.architecture);
}

void speech_close(gnl_engine *engine) {
    (void)engine;
}

void speech_poll(gnl_engine *engine) {
    (void)engine;
}

void speech_stop(gnl_reply *reply) {
    (void)reply;
}
#else
bool speech_open(gnl_engine *engine, gnl_error *error) {
    engine->transcriber = gnl_transcriber_create(engine->model, error);
    return engine->transcriber != NULL;
}

void speech_close(gnl_engine *engine) {
    gnl_transcriber_free(engine->transcriber);
}

gnl_reply *speech_prepare(gnl_engine *engine, gnl_transcription *transcription, api_error *error) {
    gnl_reply *reply = calloc(1, sizeof *reply);
    if (!reply) {
        (void)FAIL_MEMORY(&error->cause);
        return NULL;
    }
    reply->engine = engine;
    reply->transcription = transcription;
    return reply;
}

static void advance(gnl_engine *engine, gnl_reply *reply) {
    gnl_transcription *work = reply->transcription;
    const gnl_transcript *transcript = &work->transcript;
    size_t told = transcript->segment_count;
    uint64_t progress = work->progress;
    bool fine = gnl_transcription_poll(work, &reply->failure.cause);
    engine->stepped |= work->progress != progress;
    for (; told < transcript->segment_count; told++, engine->news++) {
        const char *words = transcript->segments[told].text;
        events_add(&reply->events, (gnl_event){GNL_EVENT_TEXT, .text = words, .length = strlen(words)});
    }
    if (work->sound_failed)
        api_error_blame(&reply->failure, "file", NULL);
    if (!fine || transcript->done)
        reply_end(reply);
}

void speech_poll(gnl_engine *engine) {
    gnl_reply *had_turn = NULL;
    for (gnl_reply *reply = engine->first, *next; reply; reply = next) {
        next = reply->next;
        bool has_turn = engine->transcriber->user == reply->transcription;
        advance(engine, reply);
        had_turn = has_turn && reply->phase == REPLY_UNDER_WAY ? reply : had_turn;
    }
    // So the turn goes round, window by window, and a long recording holds up no short one.
    if (had_turn)
        reply_go_last(had_turn);
}

void speech_stop(gnl_reply *reply) {
    transcription_end_turn(reply->transcription);
}
#endif
