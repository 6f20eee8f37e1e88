// The state of one hub_resolve call, shared by its parts.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "hub/hub.h"

typedef struct hub_job {
    const hub_options *options;
    gnl_error *error; // never NULL
    arena strings;
    bool out_of_memory;

    const char *repo;     // "owner/name"
    const char *selector; // a quantization or a file; empty for the default

    const char *endpoint; // without a final slash
    const char *token_file;
    const char *cache;
    const char *folder, *locks; // this repository's parts of it
    const char *cache_variable; // the one that moves the cache
    long stall_seconds;
    bool offline;

    struct http_client *http; // made by the first request
} hub_job;

// A string that lasts as long as the job. Once memory has run out it is always empty, which no path or URL is.
const char *job_format(hub_job *job, const char *format, ...) PRINTF_LIKE(2, 3);
// An environment variable. NULL when it is unset or empty.
const char *job_variable(hub_job *job, const char *name);
// True when the variable is 1, on, yes or true.
bool job_switch(hub_job *job, const char *name);

// Reads the spec and the environment.
bool job_configure(hub_job *job, const char *spec);
// Tells the host how far `file` is. Fails when the host cancels.
bool job_progress(hub_job *job, const char *file, uint64_t done_bytes, uint64_t total_bytes);
