// What a path that the user gave for a model refers to.
#pragma once

#include "base/text.h"

// Zero is empty.
typedef struct model_path {
    text folder;  // empty, or ends with a separator
    text gguf;    // the entry file; empty for a Hugging Face folder
    text weights; // the safetensors file that the user named, if any
    bool adapter; // set it before resolving the path
} model_path;

// `weights` is as in checkpoint_begin.
bool model_path_resolve(model_path *model, const char *path, bool weights, gnl_error *error);
// Moves on to the shard that the entry file is a link to, where the other shards may be. False when it is none.
bool model_path_follow_link(model_path *model);
// Sets `path` to where the model's file `name` is, whatever its letter case. False when there is none;
// a broken link counts as one.
bool model_path_find(const model_path *model, const char *name, text *path);
void model_path_free(model_path *model);
