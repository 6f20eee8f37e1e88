// Turns a reply's tokens into text that is safe to show: whole UTF-8 characters, cut before any stop string.
#pragma once

#include "base/text.h"
#include "gunnel/text.h"

typedef struct reply_text reply_text;

// Copies the stop strings. `previous` is the prompt's last token: after a control token, the space that
// SentencePiece puts before a text is dropped.
reply_text *reply_text_create(const gnl_tokenizer *tokenizer, int32_t previous, const char *const *stop,
                              size_t stop_count, gnl_error *error);
void reply_text_free(reply_text *reply);

// Adds `token` (or nothing, for -1). `last` releases what was held back. `out` is NUL-terminated and valid until the
// next call; `stopped` tells whether a stop string ended the reply.
bool reply_text_add(reply_text *reply, int32_t token, bool last, span *out, bool *stopped, gnl_error *error);
// The same, for the bytes of any number of tokens.
bool reply_text_add_bytes(reply_text *reply, span bytes, bool last, span *out, bool *stopped, gnl_error *error);
// The stop string that ended the reply, or nothing.
span reply_text_stop(const reply_text *reply);
