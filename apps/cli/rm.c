// Removes downloaded models. Every name is checked, and the user asked, before the first file goes.
#include "commands.h"
#include "downloads.h"
#include "folders.h"
#include "formats/file_names.h"
#include "hub/platform.h"
#include "output.h"

#include <stdlib.h>

typedef struct removal {
    cached_repo repo;
    const cached_model *model; // NULL is the whole repository
} removal;

static bool refuse_choice(const cached_repo *repo, const char *spec, const char *fault, gnl_error *error) {
    text names = {0};
    for (size_t i = 0; i < repo->model_count; i++)
        text_printf(&names, "%s%s", i ? ", " : "name one of ", repo->models[i].spec);
    error_set(error, GNL_ERROR_ARGUMENT, "%s %s; %s", spec, fault,
              names.length ? names.data : "`gunnel list` shows what is");
    text_free(&names);
    return false;
}

// A download may go by a part of a name, or by a default. What is lost for good must be named in full.
static bool choose(removal *target, const char *spec, gnl_error *error) {
    const cached_repo *repo = &target->repo;
    const char *selector = repo->job.selector;
    if (!*selector && repo->model_count > 1)
        return refuse_choice(repo, spec, "has several models", error);
    if (!*selector && platform_path_kind(repo->job.folder, NULL) == PATH_FOLDER)
        return true;
    size_t matches = 0;
    for (const cached_model *model = repo->models; model < repo->models + repo->model_count; model++) {
        const char *listed = strchr(model->spec + strlen("hf:"), ':');
        const char *file = model->gguf ? model->gguf : "model.safetensors";
        if (strcmp(selector, file) == 0) {
            target->model = model;
            return true;
        }
        if (listed && name_matches(selector, listed + 1)) {
            target->model = model;
            matches++;
        }
    }
    return matches == 1 || refuse_choice(repo, spec, matches ? "could mean several" : "is not downloaded", error);
}

static bool check_no_download(hub_job *job, gnl_error *error) {
    folder_listing locks = {0};
    bool idle = folder_list(job->locks, &locks, error);
    for (size_t i = 0; idle && i < locks.count; i++) {
        FILE *lock = platform_open(job_format(job, "%s/%s", job->locks, locks.names[i]), "rb");
        idle =
            !lock || platform_try_lock(lock) ||
            FAIL(error, GNL_ERROR_IO, "another program is downloading from %s; let it finish, or stop it", job->repo);
        if (lock)
            fclose(lock);
    }
    folder_listing_free(&locks);
    return idle;
}

static bool prepare(removal *target, const char *spec, invocation *call, gnl_error *error) {
    if (!hub_is_spec(spec))
        return MISUSE(call, error, "rm takes what `gunnel list` shows, such as hf:owner/repo, not '%s'", spec);
    return cached_repo_open(&target->repo, spec, error) && choose(target, spec, error) &&
           check_no_download(&target->repo.job, error);
}

static bool ask(const removal *targets, size_t count, gnl_error *error) {
    for (const removal *target = targets; target < targets + count; target++) {
        const hub_job *job = &target->repo.job;
        if (target->model)
            notice("%10s  %s", size_in_words(target->model->bytes).text, target->model->spec);
        else
            notice("%10s  hf:%s, which is all of %s", size_in_words(target->repo.bytes).text, job->repo, job->folder);
    }
    fputs("Other programs share Hugging Face's cache. Remove? [y/N] ", stderr);
    char answer[8] = "";
    if (!fgets(answer, sizeof answer, stdin))
        fputc('\n', stderr);
    char word[sizeof answer] = "";
    return (sscanf(answer, "%7s", word) == 1 && (name_matches(word, "y") || name_matches(word, "yes"))) ||
           FAIL(error, GNL_ERROR_CANCELLED, "nothing was removed; answer y, or give --yes");
}

// A link may lead out of the cache, to a file that is the user's own.
static bool remove_model(cached_repo *repo, const cached_model *model, gnl_error *error) {
    text blobs = {0};
    bool has_blobs = path_resolve(job_format(&repo->job, "%s/blobs", repo->job.folder), &blobs), fine = true;
    for (const cached_file *file = repo->files; fine && file < repo->files + repo->file_count; file++) {
        if (!cached_model_has(model, file))
            continue;
        bool is_blob = has_blobs && strncmp(file->contents, blobs.data, blobs.length) == 0 &&
                       strspn(file->contents + blobs.length, "/\\") == 1;
        fine = folder_remove(file->path, error) &&
               (!is_blob || !cached_model_owns(repo, model, file) || folder_remove(file->contents, error));
    }
    text_free(&blobs);
    return fine;
}

static bool carry_out(removal *target, gnl_error *error) {
    cached_repo *repo = &target->repo;
    text link = {0};
    bool is_link = !target->model && platform_read_link(repo->job.folder, &link);
    bool removed = target->model ? remove_model(repo, target->model, error) : folder_remove(repo->job.folder, error);
    if (removed && is_link)
        notice("removed the link %s, and left the folder %s", repo->job.folder, text_string(&link));
    else if (removed)
        notice("removed %s%s", target->model ? "" : "hf:", target->model ? target->model->spec : repo->job.repo);
    text_free(&link);
    return removed;
}

bool command_rm(invocation *call, gnl_error *error) {
    bool yes = false;
    string_list specs = {0};
    const option table[] = {{"--yes", NULL, OPTION_FLAG, &yes, "do not ask", .letter = 'y'}, {0}};
    call->models = &specs;
    if (!options_parse(call, table, error))
        return false;
    removal *targets = calloc(OPTION_LIST_MAX, sizeof *targets);
    bool fine = targets || FAIL_MEMORY(error);
    for (size_t i = 0; fine && i < specs.count; i++)
        fine = prepare(&targets[i], specs.items[i], call, error);
    fine = fine && (yes || ask(targets, specs.count, error));
    for (size_t i = 0; fine && i < specs.count; i++)
        fine = carry_out(&targets[i], error);
    for (size_t i = 0; targets && i < specs.count; i++)
        cached_repo_close(&targets[i].repo);
    free(targets);
    return fine;
}
