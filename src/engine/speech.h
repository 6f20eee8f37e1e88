// Transcriptions as replies with no choices. Each segment is a GNL_EVENT_TEXT.
#pragma once

#include "engine/reply.h"

// Gives the engine its transcriber.
bool speech_open(gnl_engine *engine, gnl_error *error);
void speech_close(gnl_engine *engine);
// The transcription is borrowed. Once the reply has ended, any thread may free it.
gnl_reply *speech_prepare(gnl_engine *engine, gnl_transcription *transcription, api_error *error);
// Moves all of the engine's replies on.
void speech_poll(gnl_engine *engine);
// For a reply that ends.
void speech_stop(gnl_reply *reply);
