// One revision of a repository and its files, from the Hub or from the cache.
#pragma once

#include "hub/cache.h"

typedef struct revision {
    const char *commit;
    json_t *files; // by name, in the format of the cache's trees
    // The files are only those that the snapshot happens to hold, and have no hashes.
    bool partial;
} revision;

typedef struct repo_file {
    const char *name;
    uint64_t bytes;
    const char *hash; // SHA-256 for a large file, else Git's SHA-1; NULL in a partial revision
} repo_file;

// Asks the Hub for the newest revision.
bool revision_fetch(hub_job *job, revision *newest);
// What the cache knows of `commit`.
revision revision_load(hub_job *job, const char *commit);
// False when the revision has no such file.
bool revision_find(const revision *version, const char *name, repo_file *file);
void revision_free(revision *version);
