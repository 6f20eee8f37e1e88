// Looking at a model's config and headers before its weights are downloaded.
#pragma once

#include "hub/revision.h"

// Shows the host what they say, if `weights`, an object whose keys are files, are not all in the cache. False when the
// host declines, or the headers cannot be read. `gguf` is as from choose_model; a folder's other files are in the
// cache.
bool preview_model(hub_job *job, const revision *version, const char *gguf, json_t *weights);
// Of the GGUF file, or with NULL of the folder, from the cache or else from the Hub. `weights` is as in
// checkpoint_begin.
checkpoint *preview_headers(hub_job *job, const revision *version, const char *gguf, bool weights);
