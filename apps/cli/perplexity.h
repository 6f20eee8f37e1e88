// Perplexity by llama-perplexity's method, so that the figures compare.
#pragma once

#include "setup.h"

// Reads the text in `path`, loads the model into `loaded`, and prints the result.
bool perplexity_measure(setup *loaded, invocation *call, const char *path, uint32_t batch, gnl_error *error);
