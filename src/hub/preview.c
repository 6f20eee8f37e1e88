#include "hub/preview.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "hub/download.h"
#include "models/model.h"

// Weights of this size arrive as soon as their headers would.
enum { LEAST_PREVIEWED_BYTES = 1 << 20 };

static bool supply(hub_job *job, const revision *version, const char *name, checkpoint *source, checkpoint_read read) {
    repo_file file;
    checkpoint_reply reply = {.missing = !revision_find(version, name, &file), .file_bytes = file.bytes};
    text bytes = {0};
    bool ok = reply.missing || download_range(job, version->commit, &file, read.offset,
                                              MIN(read.offset + read.bytes, file.bytes), &bytes);
    reply.data = (span){text_string(&bytes), bytes.length};
    ok = ok && checkpoint_supply(source, &reply, job->error);
    text_free(&bytes);
    return ok;
}

checkpoint *preview_headers(hub_job *job, const revision *version, const char *gguf, bool weights) {
    const char *entry = gguf ? name_without_folder(gguf) : NULL;
    const char *folder = gguf ? job_format(job, "%.*s", (int)(entry - gguf), gguf) : "";
    checkpoint *source = checkpoint_begin(entry, weights, job->error);
    for (checkpoint_read read; source && checkpoint_wants(source, &read);)
        if (!supply(job, version, job_format(job, "%s%s", folder, read.file), source, read)) {
            checkpoint_free(source);
            return NULL;
        }
    return source;
}

// A folder's config.json, if it names an architecture that gunnel lacks. That spares a request for each shard.
static checkpoint *unsupported_config(hub_job *job, const revision *version) {
    checkpoint *config = preview_headers(job, version, NULL, false);
    gnl_error fault = {0};
    if (config)
        gnl_model_free(model_inspect(config, &(gnl_model_desc){0}, &fault));
    if (fault.status == GNL_ERROR_UNSUPPORTED)
        return config;
    checkpoint_free(config);
    return NULL;
}

static uint64_t missing_bytes(hub_job *job, const revision *version, json_t *names) {
    uint64_t bytes = 0;
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach(names, name, unused) {
        repo_file file;
        if (revision_find(version, name, &file) && !download_cached_path(job, version->commit, &file))
            bytes += MIN(file.bytes, UINT64_MAX - bytes);
    }
    return bytes;
}

bool preview_model(hub_job *job, const revision *version, const char *gguf, json_t *weights) {
    const hub_options *options = job->options;
    uint64_t missing = options->preview ? missing_bytes(job, version, weights) : 0;
    checkpoint *source = missing && !gguf ? unsupported_config(job, version) : NULL;
    if (!source && missing < LEAST_PREVIEWED_BYTES)
        return true;
    source = source ? source : preview_headers(job, version, gguf, true);
    bool wanted = source && options->preview(options->preview_user, source, job->error);
    checkpoint_free(source);
    return wanted;
}
