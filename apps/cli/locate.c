#include "locate.h"

#include "formats/file_names.h"
#include "output.h"
#include "platform/platform.h"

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

char *locate_model(const char *model, model_need need, gnl_error *error) {
    return locate_seeing_model(model, need, false, error);
}

char *locate_seeing_model(const char *model, model_need need, bool pictures, gnl_error *error) {
    if (!hub_is_spec(model) && !check_not_remote(model, error))
        return NULL;
    progress_bar bar = {0};
    const gnl_download_desc desc = {.progress = show_download,
                                    .user = &bar,
                                    .log = notice_logger(),
                                    .tokenizer_only = need == NEED_TOKENIZER,
                                    .refresh = need == NEED_NEWEST || need == NEED_NEWEST_ANYWAY,
                                    .force = need == NEED_NEWEST_ANYWAY,
                                    .no_mmproj = !pictures};
    char *path = gnl_download(model, &desc, error);
    progress_erase(&bar);
    return path;
}

char *locate_previewed(const char *model, hub_preview *preview, void *user, gnl_error *error) {
    if (!hub_is_spec(model))
        return locate_model(model, NEED_WEIGHTS, error);
    progress_bar bar = {0};
    const hub_options options = {
        .progress = show_download, .user = &bar, .preview = preview, .preview_user = user, .log = notice_logger()};
    char *path = hub_resolve(model, &options, error);
    progress_erase(&bar);
    return path;
}

gnl_tokenizer *locate_tokenizer(const char *model, gnl_error *error) {
    char *path = locate_model(model, NEED_TOKENIZER, error);
    gnl_tokenizer *tokenizer = path ? gnl_tokenizer_load(path, error) : NULL;
    free(path);
    return tokenizer;
}
