// The Hub as gunnel/download.h offers it.
#include "hub/hub.h"
#include "models/model.h"
#include "native/files.h"
#include "tokenizer/tokenizer.h"

bool hub_check_model_runs(const checkpoint *headers, gnl_error *error) {
    gnl_model *model = model_inspect(headers, &(gnl_model_desc){0}, error);
    gnl_tokenizer *tokenizer = model ? tokenizer_create(headers, error) : NULL;
    bool runs =
        tokenizer && (!model->shape.headless || model->info.transcribes || model->embedding_fault.status == GNL_OK ||
                      FAIL(error, model->embedding_fault.status, "%s", model->embedding_fault.message));
    gnl_tokenizer_free(tokenizer);
    gnl_model_free(model);
    return runs;
}

bool hub_check_path_runs(const char *path, gnl_error *error) {
    model_files *files = model_files_open(path, true, error);
    bool runs = files && hub_check_model_runs(model_files_checkpoint(files), error);
    model_files_close(files);
    return runs;
}

static bool refuse_what_cannot_run(void *user, const checkpoint *headers, gnl_error *error) {
    (void)user;
    return hub_check_model_runs(headers, error) ||
           FAIL(error, error->status, "the weights were not downloaded (`gunnel pull --force` does that), as %s",
                error->message);
}

char *gnl_download(const char *model, const gnl_download_desc *desc, gnl_error *error) {
    if (!model) {
        error_set(error, GNL_ERROR_ARGUMENT, "gnl_download was given NULL; pass hf:owner/repo, or a path");
        return NULL;
    }
    if (!hub_is_spec(model)) {
        text path = {0};
        text_add(&path, model);
        if (path.failed)
            (void)FAIL_MEMORY(error);
        return path.data;
    }
    const gnl_download_desc asked = desc ? *desc : (gnl_download_desc){0};
    const hub_options options = {.progress = asked.progress,
                                 .user = asked.user,
                                 .preview = asked.force || asked.tokenizer_only ? NULL : refuse_what_cannot_run,
                                 .log = asked.log,
                                 .tokenizer_only = asked.tokenizer_only,
                                 .refresh = asked.refresh,
                                 .pictures = !asked.no_mmproj};
    return hub_resolve(model, &options, error);
}
