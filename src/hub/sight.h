// The files that let a model see, beside those that it needs for text.
#pragma once

#include "hub/revision.h"

// For a model that is in the snapshot: `gguf`, or with NULL the folder. Without them it still writes text, so this only
// warns of what it cannot get. It fails when the host cancels.
bool obtain_sight(hub_job *job, const revision *version, const char *gguf);
