// What the Hugging Face cache holds, read from its folders alone.
#pragma once

#include "hub/job.h"

typedef struct cached_file {
    const char *name, *path; // in its snapshot, and in full
    const char *contents;    // the path with its links resolved
    uint64_t bytes;
    bool on_main; // in main's snapshot or an older one; another branch's is another model
} cached_file;

typedef struct cached_model {
    const char *spec; // hf:owner/repo, and whatever else it takes to name this one
    const char *gguf; // its first shard; NULL for safetensors
    uint64_t bytes;   // of its weights, or if the repository is nothing else, of all of that
} cached_model;

typedef struct cached_repo {
    hub_options options;
    hub_job job; // has its name and its folder, and owns all strings
    cached_file *files;
    cached_model *models;
    size_t file_count, file_capacity, model_count, model_capacity;
    uint64_t bytes; // of its folder
} cached_repo;

// One that is not in the cache has no bytes. Close it even if this fails.
bool cached_repo_open(cached_repo *repo, const char *spec, gnl_error *error);
void cached_repo_close(cached_repo *repo);
// Whether the file is part of the model's weights, and whether no other file has the same contents.
bool cached_model_has(const cached_model *model, const cached_file *file);
bool cached_model_owns(const cached_repo *repo, const cached_model *model, const cached_file *file);

// Visits every repository that holds anything, by name.
typedef bool downloads_visitor(void *user, const cached_repo *repo, gnl_error *error);
bool downloads_visit(downloads_visitor *visit, void *user, gnl_error *error);
