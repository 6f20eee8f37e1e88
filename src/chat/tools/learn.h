// Learns a template's form of tool calls, from how it writes samples of them.
#pragma once

#include "chat/tools/form.h"
#include "chat/tools/samples.h"

// False, and `form` is none, if the template writes no calls, or none that could be read back. Free the form's memory.
bool form_learn(call_form *form, const template_probe *probe);
