// Transcripts as text and JSON.
#pragma once

#include "base/text.h"
#include "gunnel/speech.h"

#include <jansson.h>

// Appends the words of the segments from `first` on, with no space around them.
void transcript_append_text(text *out, const gnl_transcript *transcript, size_t first);
// OpenAI's verbose_json. NULL when memory runs out.
json_t *transcript_json(const gnl_transcript *transcript, size_t first);
