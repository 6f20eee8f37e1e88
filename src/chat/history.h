// Renders a history so that all its text is in the prompt. What a template refuses or drops is found by trying it.
#pragma once

#include "jinja/jinja.h"

typedef struct history_desc {
    jinja_desc jinja; // its variables lack the messages, and get them. `trusted` holds the standard roles
    json_t *messages; // normalized
    bool selective;   // the template may leave texts out
    bool continued;   // the last one must stay the last
    bool keeps_calls; // each turn's calls reach the template as they are, even if it drops them
} history_desc;

bool history_render(const history_desc *desc, flagged_text *prompt, gnl_error *error);
