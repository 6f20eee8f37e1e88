// Serves a checkpoint's reads from disk.
#pragma once

#include "formats/checkpoint.h"

#include <stdio.h>

typedef struct model_files model_files;

// `path` is a GGUF file, a folder with one GGUF model, or a Hugging Face folder or one of its files.
// `weights` is as in checkpoint_begin.
model_files *model_files_open(const char *path, bool weights, gnl_error *error);
// Complete, and owned by `files`.
const checkpoint *model_files_checkpoint(const model_files *files);
// Gives that checkpoint a LoRA adapter: a GGUF file, or a PEFT folder or one of its files. NULL gives none.
bool model_files_add_adapter(model_files *files, const char *path, gnl_error *error);
void model_files_close(model_files *files);

// Each thread needs its own. It keeps one file open, so that a model of many shards needs no more descriptors.
typedef struct file_reader {
    const struct model_files *files;
    const struct model_path *model; // of the open file: the model's or its adapter's
    FILE *file;
    text name, path;
    uint64_t file_bytes;
} file_reader;

// Close it before `files`.
file_reader model_files_reader(const model_files *files);
// Reads the whole range, or fails.
bool file_reader_read(file_reader *reader, const checkpoint_read *read, void *into, gnl_error *error);
void file_reader_close(file_reader *reader);
