#include "hub/hub.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "hub/choice.h"
#include "hub/download.h"
#include "hub/http.h"
#include "hub/platform.h"
#include "hub/preview.h"
#include "hub/sight.h"
#include "hub/snapshots.h"

// What gunnel reads of a safetensors model, if it is there, beside its config, tokenizer and weights.
static const char *const optional_files[] = {
    "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja",
    "chat_template.json",    "generation_config.json",
};

static const char index_file[] = "model.safetensors.index.json";

typedef enum source {
    FROM_HUB,
    FROM_CACHE_EXACT, // only if the result is sure to be what the Hub would give for that revision
    FROM_CACHE_ANY,   // whatever will run
} source;

// `names` is an object whose keys are files.
static bool has_files(hub_job *job, const revision *version, json_t *names) {
    repo_file file;
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach(names, name, unused) {
        if (!revision_find(version, name, &file))
            return FAIL(job->error, GNL_ERROR_FORMAT, "%s lacks the shard '%.200s'; use another copy of the model",
                        job->repo, name);
    }
    return true;
}

// Empties `names`.
static bool obtain_files(hub_job *job, const revision *version, json_t *names, source from) {
    repo_file file;
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach(names, name, unused) {
        if (!revision_find(version, name, &file) || !download_file(job, version->commit, &file, from == FROM_HUB))
            return false;
    }
    json_object_clear(names);
    return true;
}

static bool obtain_weights(hub_job *job, const revision *version, const char *gguf, json_t *names, source from) {
    return has_files(job, version, names) && (from != FROM_HUB || preview_model(job, version, gguf, names)) &&
           obtain_files(job, version, names, from);
}

static bool want(hub_job *job, json_t *names, const char *name) {
    return json_object_set_new(names, name, json_null()) == 0 || FAIL_MEMORY(job->error);
}

static bool want_indexed_shards(hub_job *job, const revision *version, json_t *names) {
    json_t *index = cache_read_json(job, cache_snapshot(job, version->commit, index_file));
    json_t *map = json_object_get(index, "weight_map");
    bool ok = json_object_size(map) || FAIL(job->error, GNL_ERROR_FORMAT,
                                            "%s has no valid %s; use another copy of the model", job->repo, index_file);
    const char *tensor = NULL;
    json_t *shard = NULL;
    json_object_foreach(map, tensor, shard) {
        ok = ok && want(job, names, json_is_string(shard) ? json_string_value(shard) : "");
    }
    json_decref(index);
    return ok;
}

// True for a file whose absence would change prompts or embeddings unnoticed. A model with no template at all is
// refused where one is needed, and the user may bring one, but an older one in the tokenizer's config would stand in.
static bool is_essential(hub_job *job, const revision *version, const char *name) {
    if (strcmp(name, "chat_template.jinja") != 0)
        return strcmp(name, "generation_config.json") != 0 && strcmp(name, "special_tokens_map.json") != 0 &&
               strcmp(name, "chat_template.json") != 0;
    json_t *config = cache_read_json(job, cache_snapshot(job, version->commit, "tokenizer_config.json"));
    const json_t *older = json_object_get(config, "chat_template");
    bool stands_in = older && !json_is_null(older);
    json_decref(config);
    return stands_in;
}

static bool obtain_optional_file(hub_job *job, const revision *version, const char *name, source from) {
    repo_file file;
    if (!revision_find(version, name, &file)) {
        // huggingface_hub leaves a mark for each file that it asked for in vain.
        const char *mark = job_format(job, "%s/.no_exist/%s/%s", job->folder, version->commit, name);
        return !version->partial || from != FROM_CACHE_EXACT || platform_path_kind(mark, NULL) != PATH_MISSING;
    }
    if (download_file(job, version->commit, &file, from == FROM_HUB))
        return true;
    if (from != FROM_CACHE_ANY)
        return false;
    bool essential = is_essential(job, version, name);
    log_write(&job->options->log, GNL_LOG_WARNING, "the cache lacks %s of %s, %s", name, job->repo,
              essential ? "which it cannot run without" : "so replies may differ");
    return !essential;
}

// The files of sentence-transformers. Few models have the last ones, so a partial snapshot is complete without them.
static bool obtain_modules(hub_job *job, const revision *version, source from) {
    bool ok = obtain_optional_file(job, version, "modules.json", from) &&
              obtain_optional_file(job, version, "1_Pooling/config.json", from) &&
              obtain_optional_file(job, version, "sentence_bert_config.json", from);
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(version->files, name, entry) {
        if (strcmp(name, "config_sentence_transformers.json") == 0 || name_ends_with(name, "_Dense/config.json") ||
            name_ends_with(name, "_Dense/model.safetensors"))
            ok = ok && obtain_optional_file(job, version, name, from);
    }
    return ok;
}

static bool obtain_folder(hub_job *job, const revision *version, json_t *names, source from) {
    bool ok = want(job, names, "tokenizer.json") &&
              (!json_object_get(version->files, "config.json") || want(job, names, "config.json")) &&
              obtain_files(job, version, names, from);
    for (size_t i = 0; ok && i < COUNT_OF(optional_files); i++)
        ok = obtain_optional_file(job, version, optional_files[i], from);
    if (!ok || job->options->tokenizer_only)
        return ok;
    // Only embedding models have these, so their absence from a cache is no reason to ask the Hub.
    if (json_object_get(version->files, "modules.json") && !obtain_modules(job, version, from))
        return false;
    if (json_object_get(version->files, "model.safetensors"))
        return want(job, names, "model.safetensors") && obtain_weights(job, version, NULL, names, from);
    return want(job, names, index_file) && obtain_files(job, version, names, from) &&
           want_indexed_shards(job, version, names) && obtain_weights(job, version, NULL, names, from);
}

static bool obtain_gguf(hub_job *job, const revision *version, const char *gguf, json_t *names, source from) {
    if (version->partial && from == FROM_CACHE_EXACT && !*job->selector)
        return false; // the default may be a file that the snapshot lacks
    const char *name = gguf;
    for (uint32_t number = 2; name; name = shard_of(job, gguf, number++))
        if (!want(job, names, name))
            return false;
    return obtain_weights(job, version, gguf, names, from);
}

// The path of the model once all its files are in the snapshot, or NULL. Only FROM_HUB is sure to set the error.
static const char *obtain_model(hub_job *job, const revision *version, source from) {
    const char *gguf = NULL;
    if (!choose_model(job, version, &gguf))
        return NULL;
    json_t *names = json_object();
    bool ok = gguf ? obtain_gguf(job, version, gguf, names, from) : obtain_folder(job, version, names, from);
    json_decref(names);
    // A folder's part is small, so it comes along whenever the Hub is asked anyway.
    bool sight = !job->options->tokenizer_only && (job->options->pictures || (!gguf && from == FROM_HUB));
    ok = ok && (!sight || from == FROM_CACHE_ANY || obtain_sight(job, version, gguf));
    return ok ? cache_snapshot(job, version->commit, gguf ? gguf : "") : NULL;
}

static const char *from_snapshot(hub_job *job, const char *commit, source from) {
    if (!commit)
        return NULL;
    revision version = revision_load(job, commit);
    const char *path = obtain_model(job, &version, from);
    revision_free(&version);
    return path;
}

// Tries main's snapshot, and then older ones: an update brings only the one model that was asked for.
static const char *from_cache(hub_job *job, source from) {
    const char *path = from_snapshot(job, cache_ref(job, "main"), from);
    // Without main, the others were asked for by their commits, and only the Hub can say which is the latest.
    if (path || (from == FROM_CACHE_EXACT && !cache_ref(job, "main")))
        return path;
    for (const char *const *commit = older_snapshots(job); *commit && !path; commit++) {
        path = from_snapshot(job, *commit, from);
        if (path)
            log_write(&job->options->log, GNL_LOG_INFO,
                      "using revision %.7s of %s; `gunnel pull` looks for a newer one", *commit, job->repo);
    }
    return path;
}

// For when the Hub cannot be asked. Leaves the error as it is.
static const char *from_any_snapshot(hub_job *job) {
    gnl_error reason = *job->error;
    const char *path = from_cache(job, FROM_CACHE_ANY);
    *job->error = reason;
    return path;
}

static const char *from_hub(hub_job *job) {
    revision newest = {0};
    const char *path = NULL;
    if (revision_fetch(job, &newest)) {
        path = obtain_model(job, &newest, FROM_HUB);
        // Moved last, so that an unfinished update leaves the old revision in use.
        const char *known = cache_ref(job, "main");
        if (path && (!known || strcmp(known, newest.commit) != 0) &&
            !cache_write_text(job, job_format(job, "%s/refs/main", job->folder), newest.commit))
            path = NULL;
    } else if (!job->options->refresh || http_unavailable(job)) {
        path = from_any_snapshot(job);
        if (path)
            log_write(&job->options->log, GNL_LOG_WARNING, "using the cached copy: %s", job->error->message);
    }
    revision_free(&newest);
    return path;
}

static const char *resolve(hub_job *job) {
    if (job->offline) {
        error_set(job->error, GNL_ERROR_IO,
                  "%s%s%.100s is not in the cache (%s), or not all of it is; unset HF_HUB_OFFLINE and "
                  "TRANSFORMERS_OFFLINE to download it",
                  job->repo, *job->selector ? ":" : "", job->selector, job->folder);
        return from_any_snapshot(job);
    }
    const char *path = job->options->refresh ? NULL : from_cache(job, FROM_CACHE_EXACT);
    return path || job->error->status == GNL_ERROR_CANCELLED ? path : from_hub(job);
}

char *hub_resolve(const char *spec, const hub_options *options, gnl_error *error) {
    gnl_error failure = {0};
    hub_job job = {.options = options, .error = &failure};
    const char *found = job_configure(&job, spec) ? resolve(&job) : NULL;
    text path = {0};
    if (found && !job.out_of_memory)
        text_add(&path, found);
    if (job.out_of_memory || path.failed)
        (void)FAIL_MEMORY(&failure);
    if (!path.data && error)
        *error = failure;
    http_close(&job);
    arena_free(&job.strings);
    return path.data;
}
