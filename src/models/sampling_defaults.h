#pragma once

#include "formats/checkpoint.h"
#include "gunnel.h"

// The sampling settings that the model states, over gunnel's own. Values out of range are passed over.
gnl_sampling sampling_defaults(const checkpoint *source);
