// The way in which a model writes tool calls. All its strings are literals (literal.h). A reply's calls are
//
//     opening CALL (separator CALL)* closing
//
// where CALL is the tool's name, `middle`, an object of arguments, and `call_end`. With `arguments_first` the name and
// the object change places. Where each argument is written apart, CALL is either the name and `no_arguments`, or
//
//     NAME middle KEY key_end VALUE (next_key KEY key_end VALUE)* call_end
#pragma once

#include "base/arena.h"
#include "chat/tools/literal.h"
#include "grammar/grammar.h"

typedef enum form_kind {
    FORM_NONE,
    FORM_OBJECT,   // {"a": "x"}, in the form's notation
    FORM_LITERALS, // a="x", with values in the form's notation
    FORM_BARE,     // <a>x</a>, where a string has no quotes or escapes
    FORM_CHANNELS, // Harmony's messages, whose headers say more than any template writes
} form_kind;

// Zero is no form.
typedef struct call_form {
    form_kind kind;
    value_notation notation;
    const char *opening, *middle, *call_end, *closing;
    const char *separator; // NULL if a turn has only one call
    bool arguments_first;
    const char *no_arguments, *key_end, *next_key;
    // Around a bare value. Unless `before_string` is empty, it tells a string from any other value.
    const char *before_string, *after_string, *before_other, *after_other;

    // How a call is told from text. It begins with the token `marker`, with the bytes `lead`, or, `at_start`, with the
    // answer. Any of them may be NULL or false.
    const char *marker, *lead;
    bool at_start;
    const char *certain; // the start of `opening` that no text has. If NULL, only what follows it settles that
    bool short_ids;      // the model knows ids as nine letters and digits
    arena memory;
} call_form;

// Appends one turn's calls, which are normalized. Markers stand between two of `fence`.
void form_write(text *out, const call_form *form, const json_t *calls, const char *fence);
