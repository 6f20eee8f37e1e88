#include "locate.h"

#include "formats/file_names.h"
#include "models/model.h"
#include "output.h"
#include "platform/platform.h"
#include "tokenizer/tokenizer.h"

#include <ctype.h>
#include <stdlib.h>

static bool show_download(void *bar, const char *file, uint64_t done_bytes, uint64_t total_bytes) {
    progress_draw(bar, file, done_bytes, total_bytes, true);
    return true;
}

// Other programs take a bare owner/repo or an address, so say how gunnel spells those.
static bool check_not_remote(const char *model, gnl_error *error) {
    if (platform_path_kind(model, NULL) != PATH_MISSING)
        return true;
    if (strstr(model, "://") || name_starts_with(model, "hf.co/") || name_starts_with(model, "huggingface.co/"))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "%s is an address; write hf:owner/repo[:quant or file], or download the file and give its path",
                    model);
    const char *slash = strchr(model, '/');
    if (isalnum((unsigned char)model[0]) && slash && slash[1] && !strchr(slash + 1, '/') &&
        !name_ends_with(model, ".gguf") && !name_ends_with(model, ".safetensors"))
        return FAIL(error, GNL_ERROR_IO, "%s: no such file or folder; check the path, or write hf:%s to download it",
                    model, model);
    return true;
}

char *locate_previewed(const char *model, model_need need, hub_preview *preview, void *user, gnl_error *error) {
    if (!hub_is_spec(model)) {
        if (!check_not_remote(model, error))
            return NULL;
        text path = {0};
        text_add(&path, model);
        if (path.failed)
            (void)FAIL_MEMORY(error);
        return path.data;
    }
    progress_bar bar = {0};
    const hub_options options = {
        .progress = show_download,
        .user = &bar,
        .preview = preview,
        .preview_user = user,
        .log = notice_logger(),
        .tokenizer_only = need == NEED_TOKENIZER,
        .refresh = need == NEED_NEWEST,
    };
    char *path = hub_resolve(model, &options, error);
    progress_erase(&bar);
    return path;
}

bool check_model_runs(const checkpoint *headers, gnl_error *error) {
    gnl_model *model = model_inspect(headers, &(gnl_model_desc){0}, error);
    gnl_tokenizer *tokenizer = model ? tokenizer_create(headers, error) : NULL;
    bool runs = tokenizer && (!model->shape.headless || model->embedding_fault.status == GNL_OK ||
                              FAIL(error, model->embedding_fault.status, "%s", model->embedding_fault.message));
    gnl_tokenizer_free(tokenizer);
    gnl_model_free(model);
    return runs;
}

static bool refuse_what_cannot_run(void *user, const checkpoint *headers, gnl_error *error) {
    (void)user;
    return check_model_runs(headers, error) ||
           FAIL(error, error->status, "the weights were not downloaded (`gunnel pull --force` does that), as %s",
                error->message);
}

char *locate_model(const char *model, model_need need, gnl_error *error) {
    return locate_previewed(model, need, need == NEED_TOKENIZER ? NULL : refuse_what_cannot_run, NULL, error);
}

gnl_tokenizer *locate_tokenizer(const char *model, gnl_error *error) {
    char *path = locate_model(model, NEED_TOKENIZER, error);
    gnl_tokenizer *tokenizer = path ? gnl_tokenizer_load(path, error) : NULL;
    free(path);
    return tokenizer;
}
