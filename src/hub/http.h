// GET requests to the Hub, with its token, retries and resuming.
#pragma once

#include "hub/job.h"

typedef struct http_transfer {
    const char *url;
    uint64_t received; // bytes that `write` has had, or that the caller has from before; the request goes on from here
    uint64_t limit;    // a longer body fails
    uint64_t end;      // of the part of `file` that is wanted; 0 is all of it
    // The name of a file of exactly `limit` bytes, whose progress is shown. NULL for a reply of the API.
    const char *file;
    // Sets the job's error when it fails.
    bool (*write)(void *user, span bytes);
    void *user;
} http_transfer;

// A body that is too long fails with GNL_ERROR_FORMAT.
bool http_get(hub_job *job, http_transfer *transfer);
// The query, from "?" on, that asks for the page after the latest reply. NULL when that was the last.
const char *http_next_page(hub_job *job);
// True when the latest request failed because the Hub was out of reach or out of order, rather than refusing.
bool http_unavailable(const hub_job *job);
// `path` with each part percent-encoded.
const char *http_escape_path(hub_job *job, const char *path);
void http_close(hub_job *job);
