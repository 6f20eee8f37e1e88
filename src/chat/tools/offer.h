// Offers a request's tools to a model, whatever its template does with them.
#pragma once

#include "chat/tools/learn.h"

typedef struct tool_offer {
    call_form form;
    bool listed;   // the template shows the tools to the model
    bool written;  // and writes earlier calls
    char fence[8]; // as in chat_extras; set by offer_apply
    bool inserted; // which then put a message of its own before all others
} tool_offer;

// Finds what the template does with the tools of `probe->body`. There is always a form, unless memory runs out.
// Free its memory even then.
bool offer_plan(tool_offer *offer, const template_probe *probe, gnl_error *error);
// Puts into the messages of `body` what the template would leave out: an instruction that lists the tools, and
// earlier calls.
bool offer_apply(tool_offer *offer, const template_probe *probe, json_t *body, gnl_error *error);
