// Each command has its own file, and one line in the table in main.c.
#pragma once

#include "options.h"

bool command_run(invocation *call, gnl_error *error);
bool command_chat(invocation *call, gnl_error *error);
bool command_serve(invocation *call, gnl_error *error);
bool command_embed(invocation *call, gnl_error *error);
bool command_transcribe(invocation *call, gnl_error *error);
bool command_rerank(invocation *call, gnl_error *error);
bool command_pull(invocation *call, gnl_error *error);
bool command_list(invocation *call, gnl_error *error);
bool command_rm(invocation *call, gnl_error *error);
bool command_info(invocation *call, gnl_error *error);
bool command_devices(invocation *call, gnl_error *error);
bool command_tokenize(invocation *call, gnl_error *error);
bool command_template(invocation *call, gnl_error *error);
bool command_eval(invocation *call, gnl_error *error);
bool command_bench(invocation *call, gnl_error *error);
bool command_tune(invocation *call, gnl_error *error);
