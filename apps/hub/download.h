// Bringing one file into a snapshot.
#pragma once

#include "hub/revision.h"

// Does nothing when the snapshot has the file, and only links it when the cache has its contents. Otherwise it
// downloads and checks the file or, without `network`, fails.
bool download_file(hub_job *job, const char *commit, const repo_file *file, bool network);
