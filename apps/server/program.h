// This program, run again as another process.
#pragma once

#include "base/text.h"

#include <uv.h>

// As uv_spawn, for options that have all but their `file`.
int program_spawn(uv_loop_t *loop, uv_process_t *process, uv_process_options_t options);
// Waits for its end, and appends its stdout. If it exits with a failure, it has told the user why, and `error` has no
// message.
bool program_run(char **arguments, text *output, gnl_error *error);
