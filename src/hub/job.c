#include "hub/job.h"

#include "formats/file_names.h"
#include "hub/platform.h"

#include <stdarg.h>
#include <stdlib.h>

enum { MAX_NAME_LENGTH = 96, DEFAULT_STALL_SECONDS = 30, MAX_STALL_SECONDS = 3600 };

const char *job_format(hub_job *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *string = length < 0 || job->out_of_memory ? NULL : arena_alloc(&job->strings, (size_t)length + 1, 1);
    if (!string) {
        job->out_of_memory = true;
        return "";
    }
    va_start(arguments, format);
    vsnprintf(string, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return string;
}

const char *job_variable(hub_job *job, const char *name) {
    text value = {0};
    platform_variable(name, &value);
    const char *copy = value.length ? job_format(job, "%s", value.data) : NULL;
    text_free(&value);
    return copy;
}

bool job_switch(hub_job *job, const char *name) {
    const char *value = job_variable(job, name);
    return value && (name_matches(value, "1") || name_matches(value, "on") || name_matches(value, "yes") ||
                     name_matches(value, "true"));
}

bool job_progress(hub_job *job, const char *file, uint64_t done_bytes, uint64_t total_bytes) {
    const hub_options *options = job->options;
    return !options->progress || options->progress(options->user, file, done_bytes, total_bytes) ||
           FAIL(job->error, GNL_ERROR_CANCELLED, "the download was cancelled; run the command again to resume it");
}

bool hub_is_spec(const char *model) {
    return name_starts_with(model, "hf:");
}

// The length of the owner's or repository's name at the start of `string`; zero when it is no valid name.
static int name_length(const char *string) {
    size_t length = strspn(string, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return length <= MAX_NAME_LENGTH && string[0] != '.' ? (int)length : 0;
}

// Returns the name of the repository's folder in the cache, or NULL.
static const char *parse_spec(hub_job *job, const char *spec) {
    if (!hub_is_spec(spec))
        return NULL;
    const char *owner = spec + strlen(name_starts_with(spec, "hf://") ? "hf://" : "hf:");
    int owner_length = name_length(owner);
    if (!owner_length || owner[owner_length] != '/')
        return NULL;
    const char *name = owner + owner_length + 1;
    int length = name_length(name);
    if (!length || (name[length] && name[length] != ':'))
        return NULL;
    job->repo = job_format(job, "%.*s", owner_length + 1 + length, owner);
    job->selector = name[length] ? name + length + 1 : "";
    // The cache joins the names with two hyphens, so the Hub forbids those in names.
    return strstr(job->repo, "--") ? NULL : job_format(job, "models--%.*s--%.*s", owner_length, owner, length, name);
}

// The variable with any leading ~ expanded, or else `name` in `parent`. NULL when neither is known.
static const char *path_setting(hub_job *job, const char *variable, const char *parent, const char *name) {
    const char *value = job_variable(job, variable);
    const char *home = job_variable(job, HOME_VARIABLE);
    if (value && home && value[0] == '~' && (!value[1] || value[1] == '/' || value[1] == '\\'))
        return job_format(job, "%s%s", home, value + 1);
    return value || !parent ? value : job_format(job, "%s/%s", parent, name);
}

static bool locate_cache(hub_job *job, const char *repo_folder) {
    const char *caches = path_setting(job, "XDG_CACHE_HOME", job_variable(job, HOME_VARIABLE), ".cache");
    const char *hub_home = path_setting(job, "HF_HOME", caches, "huggingface");
    const char *cache = path_setting(job, "HF_HUB_CACHE", NULL, NULL);
    job->cache_variable = cache || job_variable(job, "HUGGINGFACE_HUB_CACHE") ? "HF_HUB_CACHE" : "HF_HOME";
    if (!cache)
        cache = path_setting(job, "HUGGINGFACE_HUB_CACHE", hub_home, "hub");
    if (!cache)
        return FAIL(job->error, GNL_ERROR_IO, "there is no home folder to keep models in; set HF_HOME to a folder");
    job->token_file = path_setting(job, "HF_TOKEN_PATH", hub_home, "token");
    job->cache = cache;
    job->folder = job_format(job, "%s/%s", cache, repo_folder);
    job->locks = job_format(job, "%s/.locks/%s", cache, repo_folder);
    return true;
}

bool job_configure(hub_job *job, const char *spec) {
    const char *repo_folder = parse_spec(job, spec);
    if (!repo_folder)
        return FAIL(job->error, GNL_ERROR_ARGUMENT,
                    "'%.200s' names no Hugging Face model; write hf:owner/repo, hf:owner/repo:Q4_K_M or "
                    "hf:owner/repo:file.gguf",
                    spec);
    const char *endpoint = job_variable(job, "HF_ENDPOINT");
    if (!endpoint)
        endpoint = "https://huggingface.co";
    if (!name_starts_with(endpoint, "https://") && !name_starts_with(endpoint, "http://"))
        return FAIL(job->error, GNL_ERROR_ARGUMENT, "HF_ENDPOINT must begin with https:// or http://");
    size_t length = strlen(endpoint);
    while (endpoint[length - 1] == '/')
        length--;
    job->endpoint = job_format(job, "%.*s", (int)length, endpoint);

    const char *timeout = job_variable(job, "HF_HUB_DOWNLOAD_TIMEOUT");
    long seconds = timeout ? strtol(timeout, NULL, 10) : 0;
    job->stall_seconds = seconds > MAX_STALL_SECONDS ? MAX_STALL_SECONDS : seconds;
    if (seconds <= 0)
        job->stall_seconds = DEFAULT_STALL_SECONDS;
    job->offline =
        job->options->cached_only || job_switch(job, "HF_HUB_OFFLINE") || job_switch(job, "TRANSFORMERS_OFFLINE");
    return locate_cache(job, repo_folder);
}
