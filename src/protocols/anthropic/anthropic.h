// Anthropic's Messages API: request.c reads a request, and reply.c writes its reply.
#pragma once

#include "protocols/translation/request.h"

extern const codec anthropic_messages, anthropic_count_tokens;

// `thinks` tells whether the request has turned thinking on.
bool anthropic_translate(translation *t, bool *thinks);
