// What run and chat share: the options that shape a reply, and streaming it to stdout.
#pragma once

#include "base/text.h"
#include "engine.h"

enum { REPLY_OPTION_COUNT = 10 };

typedef struct reply_settings {
    const char *system, *template_path;
    text chat_template; // read by reply_settings_read; the command frees it
    uint32_t max_tokens;
    string_list stop;
    gnl_sampling sampling;
    struct {
        bool temperature, top_k, top_p, min_p, repeat_penalty, seed;
    } given; // the rest of `sampling` comes from the model
    option table[REPLY_OPTION_COUNT + 1];
} reply_settings;

// Returns a table that fills `settings`.
const option *reply_options(reply_settings *settings);
// After parsing: checks the options' text and reads the template's file.
bool reply_settings_read(reply_settings *settings, invocation *call, gnl_error *error);

// Prints the reply as it comes, then a newline, then its speed on stderr. `kept`, unless NULL, receives the text.
// A caught Ctrl-C ends the reply early.
bool reply_stream(const engine *loaded, const reply_settings *settings, gnl_tokens prompt, text *kept,
                  gnl_error *error);
