#include "downloads.h"

#include "base/array.h"
#include "folders.h"
#include "formats/file_names.h"
#include "hub/choice.h"
#include "hub/snapshots.h"
#include "platform/platform.h"

#include <stdlib.h>

enum { MAX_DEPTH = 16 };

static const char folder_prefix[] = "models--";

static void add_file(cached_repo *repo, cached_file file) {
    text contents = {0};
    file.contents = job_format(&repo->job, "%s", path_resolve(file.path, &contents) ? contents.data : file.path);
    text_free(&contents);
    if (ARRAY_RESERVE(repo->files, repo->file_capacity, repo->file_count + 1))
        repo->files[repo->file_count++] = file;
    else
        repo->job.out_of_memory = true;
}

static void add_files(cached_repo *repo, const char *commit, const char *prefix, int depth, bool on_main) {
    hub_job *job = &repo->job;
    folder_listing listing = {0};
    job->out_of_memory |= !folder_list(cache_snapshot(job, commit, prefix), &listing, NULL);
    for (size_t i = 0; i < listing.count && !job->out_of_memory; i++) {
        cached_file file = {.name = job_format(job, "%s%s", prefix, listing.names[i]), .on_main = on_main};
        file.path = cache_snapshot(job, commit, file.name);
        text target = {0};
        path_kind kind = platform_path_kind(file.path, &file.bytes);
        if (kind == PATH_FILE)
            add_file(repo, file);
        else if (kind == PATH_FOLDER && depth < MAX_DEPTH && !platform_read_link(file.path, &target))
            add_files(repo, commit, job_format(job, "%s/", file.name), depth + 1, on_main);
        text_free(&target);
    }
    folder_listing_free(&listing);
}

bool cached_model_has(const cached_model *model, const cached_file *file) {
    if (model->gguf)
        return file->on_main && name_is_same_model(file->name, model->gguf);
    return file->on_main && name_starts_with(file->name, "model") && name_ends_with(file->name, ".safetensors") &&
           name_without_folder(file->name) == file->name;
}

bool cached_model_owns(const cached_repo *repo, const cached_model *model, const cached_file *file) {
    for (const cached_file *other = repo->files; other < repo->files + repo->file_count; other++)
        if (strcmp(other->contents, file->contents) == 0 && !cached_model_has(model, other) &&
            platform_path_kind(other->path, NULL) == PATH_FILE) // the same command may have removed it
            return false;
    return true;
}

static uint64_t bytes_of(const cached_repo *repo, const cached_model *model) {
    uint64_t bytes = 0;
    for (const cached_file *file = repo->files; file < repo->files + repo->file_count; file++) {
        bool counts = cached_model_has(model, file);
        for (const cached_file *earlier = repo->files; counts && earlier < file; earlier++)
            counts = strcmp(earlier->contents, file->contents) != 0 || !cached_model_has(model, earlier);
        bytes += counts ? file->bytes : 0;
    }
    return bytes;
}

// By its quantization, which ends its name, if that picks it among all of the repository's files.
static const char *selector_of(const hub_job *job, const revision *version, const char *gguf, text *quant) {
    shard_name shard;
    size_t end = shard_name_parse(gguf, ".gguf", &shard) ? shard.stem_length : strlen(gguf) - strlen(".gguf");
    size_t start = end;
    while (start && !strchr("-./", gguf[start - 1]))
        start--;
    text_append(quant, gguf + start, end - start);
    gnl_error unused;
    hub_job trial = {.options = job->options, .error = &unused, .repo = job->repo, .selector = text_string(quant)};
    const char *chosen = NULL;
    bool picks = quant->length && choose_model(&trial, version, &chosen) && chosen && name_is_same_model(chosen, gguf);
    arena_free(&trial.strings);
    return picks ? quant->data : gguf;
}

static void add_model(cached_repo *repo, const revision *version, const cached_file *file) {
    cached_model model = {.gguf = name_is_gguf_model(file->name) ? file->name : NULL};
    if (!cached_model_has(&model, file))
        return;
    for (size_t i = 0; i < repo->model_count; i++)
        if (cached_model_has(&repo->models[i], file))
            return;
    hub_job *job = &repo->job;
    text quant = {0};
    model.spec = job_format(job, "hf:%s:%s", job->repo,
                            model.gguf ? selector_of(job, version, model.gguf, &quant) : "model.safetensors");
    text_free(&quant);
    if (ARRAY_RESERVE(repo->models, repo->model_capacity, repo->model_count + 1))
        repo->models[repo->model_count++] = model;
    else
        job->out_of_memory = true;
}

static void add_snapshot_of_main(cached_repo *repo, const char *commit) {
    size_t first = repo->file_count;
    add_files(repo, commit, "", 0, true);
    revision version = revision_load(&repo->job, commit);
    for (size_t i = first; i < repo->file_count; i++)
        add_model(repo, &version, &repo->files[i]);
    revision_free(&version);
}

static void add_snapshots(cached_repo *repo) {
    hub_job *job = &repo->job;
    const char *newest = cache_ref(job, "main"), *const *older = older_snapshots(job);
    if (newest)
        add_snapshot_of_main(repo, newest);
    for (const char *const *commit = older; *commit; commit++)
        add_snapshot_of_main(repo, *commit);
    folder_listing all = {0};
    job->out_of_memory |= !folder_list(job_format(job, "%s/snapshots", job->folder), &all, NULL);
    for (size_t i = 0; i < all.count; i++) {
        const char *const *commit = older;
        while (*commit && strcmp(*commit, all.names[i]) != 0)
            commit++;
        if (!*commit && !(newest && strcmp(newest, all.names[i]) == 0))
            add_files(repo, all.names[i], "", 0, false);
    }
    folder_listing_free(&all);
}

bool cached_repo_open(cached_repo *repo, const char *spec, gnl_error *error) {
    *repo = (cached_repo){.job = {.options = &repo->options, .error = error}};
    hub_job *job = &repo->job;
    if (!job_configure(job, spec))
        return false;
    add_snapshots(repo);
    text folder = {0};
    repo->bytes = path_resolve(job->folder, &folder) ? folder_bytes(folder.data) : 0;
    text_free(&folder);
    for (size_t i = 0; i < repo->model_count; i++)
        repo->models[i].bytes = bytes_of(repo, &repo->models[i]);
    if (repo->model_count == 1 && !repo->models->gguf)
        *repo->models = (cached_model){.spec = job_format(job, "hf:%s", job->repo), .bytes = repo->bytes};
    return !job->out_of_memory || FAIL_MEMORY(error);
}

void cached_repo_close(cached_repo *repo) {
    arena_free(&repo->job.strings);
    free(repo->files);
    free(repo->models);
}

// Other programs keep data sets and their own files there too.
static bool visit_folder(hub_job *job, const char *name, downloads_visitor *visit, void *user) {
    const char *owner = strncmp(name, folder_prefix, strlen(folder_prefix)) == 0 ? name + strlen(folder_prefix) : "";
    const char *end = strstr(owner, "--");
    if (!end)
        return true;
    cached_repo repo;
    gnl_error fault = {0};
    bool opened = cached_repo_open(&repo, job_format(job, "hf:%.*s/%s", (int)(end - owner), owner, end + 2), &fault);
    bool fine = opened ? !repo.bytes || visit(user, &repo, job->error)
                       : fault.status != GNL_ERROR_MEMORY || FAIL_MEMORY(job->error);
    cached_repo_close(&repo);
    return fine;
}

bool downloads_visit(downloads_visitor *visit, void *user, gnl_error *error) {
    hub_job job = {.options = &(hub_options){0}, .error = error};
    folder_listing listing = {0};
    // Any repository's settings say where the cache is.
    bool fine = job_configure(&job, "hf:owner/repo") && folder_list(job.cache, &listing, error);
    for (size_t i = 0; fine && i < listing.count; i++)
        fine = visit_folder(&job, listing.names[i], visit, user);
    folder_listing_free(&listing);
    arena_free(&job.strings);
    return fine;
}
