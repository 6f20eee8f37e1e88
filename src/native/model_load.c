// Loads a model from disk.
#include "base/array.h"
#include "models/model.h"
#include "native/files.h"
#include "native/wait.h"

#include <stdlib.h>

static bool stream_weights(gnl_model *model, model_files *files, const gnl_model_desc *desc, gnl_error *error) {
    uint8_t *bytes = NULL;
    size_t capacity = 0;
    uint64_t done = 0;
    bool fine = true;
    for (checkpoint_read read; fine && model_wants(model, &read);) {
        done += read.bytes;
        fine = (ARRAY_RESERVE(bytes, capacity, read.bytes) || FAIL_MEMORY(error)) &&
               model_files_read(files, &read, bytes, error) && wait_for_room(model->device, error) &&
               model_supply(model, bytes, error);
        if (fine && desc->progress && !desc->progress(desc->user, done, model->file_bytes))
            fine = FAIL(error, GNL_ERROR_CANCELLED, "loading was cancelled");
    }
    free(bytes);
    return fine && wait_until_idle(model->device, error);
}

gnl_model *gnl_model_load(gnl_device *device, const gnl_model_desc *desc, gnl_error *error) {
    if (!device || !desc || !desc->path) {
        error_set(error, GNL_ERROR_ARGUMENT, "loading a model needs an open device and a path");
        return NULL;
    }
    model_files *files = model_files_open(desc->path, true, error);
    if (!files)
        return NULL;
    gnl_model *model = model_begin(device, model_files_checkpoint(files), desc, error);
    if (model && !stream_weights(model, files, desc, error)) {
        gnl_model_free(model);
        model = NULL;
    }
    model_files_close(files);
    return model;
}
