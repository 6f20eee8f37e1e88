// Models from the Hugging Face Hub, kept in the cache that the Hub's own clients use. This is the one part of the
// library that needs libcurl and OpenSSL, and a build with -DGUNNEL_DOWNLOADS=OFF leaves it out.
#ifndef GUNNEL_DOWNLOAD_H
#define GUNNEL_DOWNLOAD_H

#include "base.h"

typedef struct gnl_download_desc {
    // Called as `file` arrives, at least once a second, and with `done_bytes == total_bytes` when it is complete.
    // Return false to cancel; the next attempt resumes.
    bool (*progress)(void *user, const char *file, uint64_t done_bytes, uint64_t total_bytes);
    void *user;
    gnl_logger log;
    bool tokenizer_only; // leave out safetensors weights; a GGUF model always comes whole
    bool refresh;        // look for a newer revision, and check hashes; otherwise a cached model touches no network
    bool force;          // download even a model whose headers show that gunnel cannot run it
    bool no_mmproj;      // leave out the file that lets a GGUF model see pictures
} gnl_download_desc;

// The path to load `model` from. For "hf:owner/repo", with an optional ":quant" or ":file", it first downloads what
// the cache lacks. Any other name is a path already. Release the result with gnl_free.
GNL_API char *gnl_download(const char *model, const gnl_download_desc *desc, gnl_error *error);

#endif
