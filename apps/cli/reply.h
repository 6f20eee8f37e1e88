// What run and chat share: the options that shape a reply, and streaming it to stdout.
#pragma once

#include "base/text.h"
#include "setup.h"

enum { REPLY_OPTION_COUNT = 14 };

typedef struct reply_settings {
    const char *system, *template_path, *schema_path, *think;
    gnl_thinking thinking; // read from `think`
    bool raw;              // no template, and the reasoning stays in the text
    bool low_detail;
    text chat_template, schema; // read by reply_settings_read
    uint32_t max_tokens, speculate;
    string_list stop;
    gnl_sampling sampling;
    struct {
        bool temperature, top_k, top_p, min_p, repeat_penalty, seed;
    } given; // the rest of `sampling` comes from the model
    option table[REPLY_OPTION_COUNT + 1];
} reply_settings;

// Returns a table that fills `settings`.
const option *reply_options(reply_settings *settings);
// After parsing: checks the options' text and reads their files.
bool reply_settings_read(reply_settings *settings, invocation *call, gnl_error *error);
// Refuses a schema that cannot be enforced, so that this shows before the load.
bool reply_check_schema(const reply_settings *settings, const gnl_tokenizer *tokenizer, gnl_error *error);
void reply_settings_free(reply_settings *settings);

typedef struct reply_texts {
    text answer, reasoning;
} reply_texts;

// Prints the answer as it comes, then a newline. The reasoning and the speed go to stderr. `chat` is what the prompt
// was made of, and takes its place if it has pictures. `kept`, unless NULL, receives the texts. A caught Ctrl-C ends
// the reply early.
bool reply_stream(const setup *loaded, const reply_settings *settings, gnl_tokens prompt, const gnl_chat_desc *chat,
                  reply_texts *kept, gnl_error *error);
