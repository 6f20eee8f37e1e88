// Serves a checkpoint's reads from disk.
#pragma once

#include "formats/checkpoint.h"

typedef struct model_files model_files;

// `path` is a GGUF file, a folder with one GGUF model, or a Hugging Face folder or one of its files.
// `weights` is as in checkpoint_begin.
model_files *model_files_open(const char *path, bool weights, gnl_error *error);
// Complete, and owned by `files`.
const checkpoint *model_files_checkpoint(const model_files *files);
// Reads the whole range, or fails.
bool model_files_read(model_files *files, const checkpoint_read *read, void *into, gnl_error *error);
void model_files_close(model_files *files);
