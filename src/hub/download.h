// Bringing one file into a snapshot.
#pragma once

#include "hub/revision.h"

// Does nothing when the snapshot has the file, and only links it when the cache has its contents. Otherwise it
// downloads and checks the file or, without `network`, fails. A refresh takes a cached file only if its hash is right.
bool download_file(hub_job *job, const char *commit, const repo_file *file, bool network);
// Where the cache has the file's contents, at their right size. NULL when it does not.
const char *download_cached_path(hub_job *job, const char *commit, const repo_file *file);
// Appends the bytes from `start` to before `end`, from the cache or else from the Hub, and keeps nothing.
bool download_range(hub_job *job, const char *commit, const repo_file *file, uint64_t start, uint64_t end, text *bytes);
