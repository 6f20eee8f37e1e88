// OpenAI's /audio/transcriptions and /audio/translations.
#pragma once

#include "gunnel/speech.h"
#include "protocols/protocol.h"

// These take a form, or else JSON beside a `recording`.
extern const codec openai_transcriptions, openai_translations;

typedef enum response_format {
    RESPONSE_JSON,
    RESPONSE_TEXT,
    RESPONSE_VERBOSE_JSON,
    RESPONSE_SRT,
    RESPONSE_VTT
} response_format;

// Reads all members but the file, and "stream". The strings of `desc` point into `body`.
bool transcription_request_read(json_t *body, gnl_transcription_desc *desc, response_format *format, text *ignored,
                                api_error *error);
// An object, or a string for the formats that are no JSON. NULL when memory runs out.
json_t *transcription_reply(const gnl_transcript *transcript, response_format format);
