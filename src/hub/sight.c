#include "hub/sight.h"

#include "base/numbers.h"
#include "formats/mmproj.h"
#include "hub/download.h"
#include "hub/preview.h"
#include "models/model.h"
#include "models/vision.h"

static bool obtain_processor(hub_job *job, const revision *version) {
    static const char *const names[] = {"processor_config.json", "preprocessor_config.json"};
    json_t *config = cache_read_json(job, cache_snapshot(job, version->commit, "config.json"));
    bool sees = json_is_object(json_object_get(config, "vision_config")), fine = true;
    json_decref(config);
    repo_file file;
    for (size_t i = 0; sees && fine && i < COUNT_OF(names); i++)
        fine = !revision_find(version, names[i], &file) || download_file(job, version->commit, &file, true);
    return fine;
}

// By the headers, since an encoder of another kind would be a large download for nothing.
static bool check_mmproj(hub_job *job, const revision *version, const char *gguf, const char *mmproj) {
    checkpoint *headers = preview_headers(job, version, gguf, true);
    gnl_model *model = headers ? model_inspect(headers, &(gnl_model_desc){0}, job->error) : NULL;
    checkpoint *encoder = model ? preview_headers(job, version, mmproj, true) : NULL;
    bool fits = encoder && model_add_vision(model, encoder, job->error);
    checkpoint_free(encoder);
    gnl_model_free(model);
    checkpoint_free(headers);
    return fits;
}

static bool obtain_mmproj(hub_job *job, const revision *version, const char *gguf) {
    json_t *names = json_array(), *entry = NULL;
    const char *name = NULL;
    json_object_foreach(version->files, name, entry) {
        json_array_append_new(names, json_string(name));
    }
    const char *mmproj = mmproj_choose(gguf, names);
    repo_file file;
    bool fine = !mmproj || !revision_find(version, mmproj, &file) ||
                ((!job->options->preview || download_cached_path(job, version->commit, &file) ||
                  check_mmproj(job, version, gguf, mmproj)) &&
                 download_file(job, version->commit, &file, true));
    json_decref(names);
    return fine;
}

bool obtain_sight(hub_job *job, const revision *version, const char *gguf) {
    if (gguf ? obtain_mmproj(job, version, gguf) : obtain_processor(job, version))
        return true;
    if (job->error->status == GNL_ERROR_CANCELLED)
        return false;
    log_write(&job->options->log, GNL_LOG_WARNING, "%s: %s",
              gguf ? "the model will take no pictures" : "pictures get the usual size for such a model",
              job->error->message);
    return true;
}
