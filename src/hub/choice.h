// Which of a repository's models the user means.
#pragma once

#include "hub/revision.h"

// Sets `*gguf` to the name of a GGUF file, its first shard if it has several, or to NULL for the safetensors model.
bool choose_model(hub_job *job, const revision *version, const char **gguf);
// The name of a shard, from 1, of the model that the file `gguf` belongs to. NULL past the last.
const char *shard_of(hub_job *job, const char *gguf, uint32_t number);
