#include "locate.h"

#include "hub/hub.h"
#include "output.h"

#include <stdlib.h>

static bool show_download(void *bar, const char *file, uint64_t done_bytes, uint64_t total_bytes) {
    progress_draw(bar, file, done_bytes, total_bytes, true);
    return true;
}

char *locate_model(const char *model, model_need need, gnl_error *error) {
    if (!hub_is_spec(model)) {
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
        .log = notice_logger(),
        .tokenizer_only = need == NEED_TOKENIZER,
        .refresh = need == NEED_NEWEST,
    };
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
