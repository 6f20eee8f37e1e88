#include "native/files.h"
#include "tokenizer/tokenizer.h"

gnl_tokenizer *gnl_tokenizer_load(const char *path, gnl_error *error) {
    if (!path) {
        error_set(error, GNL_ERROR_ARGUMENT, "gnl_tokenizer_load was given NULL; pass the path of a model");
        return NULL;
    }
    model_files *files = model_files_open(path, false, error);
    if (!files)
        return NULL;
    gnl_tokenizer *tokenizer = tokenizer_create(model_files_checkpoint(files), error);
    model_files_close(files);
    if (!tokenizer && error)
        error_set(error, error->status, "%s: %s", path, error->message);
    return tokenizer;
}
