// The names of a request's parameters that gunnel does not know, as a list that is safe in a header and in a log.
#pragma once

#include "base/text.h"

#include <jansson.h>

// Appends the members of `body` that are not null and not in `known`, a list such as " one two ". Names are separated
// by ", " and percent-encoded. Past a limit of length, "..." stands for the rest of a name or of the list.
void ignored_collect(text *names, const json_t *body, const char *known);

enum { IGNORED_LOG_NAMES = 256 };

// Zero has logged none.
typedef struct ignored_log {
    uint64_t hashes[IGNORED_LOG_NAMES];
    size_t count;
} ignored_log;

// Warns of each name the first time, until it has seen so many that it says so and falls silent.
void ignored_log_names(ignored_log *logged, const char *names, const gnl_logger *log);
