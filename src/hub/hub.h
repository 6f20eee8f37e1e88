// Models from the Hugging Face Hub, kept in the cache that the Hub's own clients use.
#pragma once

#include "base/text.h"

typedef struct checkpoint checkpoint;

// Sees a model's headers before its weights are downloaded, or only its config if that rules it out. To leave the
// weights, it sets the error and returns false.
typedef bool hub_preview(void *user, const checkpoint *headers, gnl_error *error);

typedef struct hub_options {
    // Called as `file` arrives, at least once a second, and with `done_bytes == total_bytes` when it is complete.
    // Return false to cancel; the next attempt resumes. May be NULL.
    bool (*progress)(void *user, const char *file, uint64_t done_bytes, uint64_t total_bytes);
    void *user;
    hub_preview *preview; // may be NULL
    void *preview_user;
    gnl_logger log;
    bool tokenizer_only; // leave out safetensors weights; a GGUF model always comes whole
    bool refresh;        // look for a newer revision, and check hashes; otherwise a cached model touches no network
    bool cached_only;    // as with HF_HUB_OFFLINE
    bool pictures;       // also get what lets the model see, even for one that is cached
} hub_options;

// True when `model` starts with "hf:", in any letter case.
bool hub_is_spec(const char *model);

// `spec` is "hf:owner/repo", with an optional ":quant" or ":file". Downloads what the cache lacks, and returns the
// path of a GGUF file or of a folder. Release it with free.
char *hub_resolve(const char *spec, const hub_options *options, gnl_error *error);

// Makes the checks of loading that need no GPU and no weights.
bool hub_check_model_runs(const checkpoint *headers, gnl_error *error);
// The same for one that is on disk.
bool hub_check_path_runs(const char *path, gnl_error *error);
