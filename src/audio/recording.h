// Recordings, beyond gunnel/speech.h.
#pragma once

#include "gunnel/speech.h"

#include <stdio.h>

// Takes over a file that can seek, and closes it even after a failure.
gnl_recording *recording_open_file(FILE *file, uint64_t length, gnl_error *error);
