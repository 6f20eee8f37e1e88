// A repository's folder in the Hugging Face cache:
//
//     blobs/HASH              a file's contents; HASH.incomplete while it arrives
//     snapshots/COMMIT/NAME   a link to a blob
//     trees/COMMIT.json       the names, sizes and hashes of all files in that revision
//     refs/main               the commit of the newest revision seen
#pragma once

#include "hub/job.h"

#include <jansson.h>
#include <stdio.h>

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, MAX_JSON_BYTES = 32 << 20 };

// `string` may be NULL.
bool is_hex_digest(const char *string, size_t digits);

const char *cache_snapshot(hub_job *job, const char *commit, const char *name);
const char *cache_tree(hub_job *job, const char *commit);
bool cache_has_size(const char *path, uint64_t bytes);
// The commit that a branch or tag points to. NULL when unknown.
const char *cache_ref(hub_job *job, const char *name);

// A small text file without its byte order mark and outer white space. NULL when it cannot be read.
const char *cache_read_text(hub_job *job, const char *path);
// NULL when it cannot be read or parsed.
json_t *cache_read_json(hub_job *job, const char *path);
// Replaces the file in one step.
bool cache_write_text(hub_job *job, const char *path, const char *contents);
// As fopen, and creates the folders above the file.
FILE *cache_open(hub_job *job, const char *path, const char *mode);
// Makes the blob `hash` appear in a snapshot.
bool cache_link(hub_job *job, const char *commit, const char *name, const char *hash);

// Reports errno. Always false.
bool cache_write_failed(hub_job *job, const char *path);
