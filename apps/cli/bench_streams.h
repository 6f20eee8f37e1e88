// Times replies that are written side by side, as a server's are.
#pragma once

#include "gunnel.h"

typedef struct streams_test {
    const int32_t *tokens; // stream i has the prompt that starts at token i
    uint32_t streams, prompt, reply;
} streams_test;

// From the first step to the last token. Prompts that an earlier call left in the cache are not computed again.
bool time_streams(gnl_engine *engine, streams_test test, double *seconds, gnl_error *error);
