// Loads a model from disk.
#include "native/model_load.h"

#include "models/model.h"
#include "native/mmproj.h"
#include "native/piece_reader.h"
#include "native/wait.h"

static bool send_pieces(gnl_model *model, piece_reader *reader, const gnl_model_desc *desc, gnl_error *error) {
    for (uint64_t done = 0; !piece_reader_is_done(reader);) {
        if (!wait_for_room(model->device, error) || !piece_reader_send(reader, model->device, &done, error))
            return false;
        if (desc->progress && !desc->progress(desc->user, done, model->file_bytes))
            return FAIL(error, GNL_ERROR_CANCELLED, "loading was cancelled");
    }
    return true;
}

bool model_load_finish(gnl_model *model, const model_files *files, const gnl_model_desc *desc, gnl_error *error) {
    piece_reader *reader = piece_reader_open(files, &model->declared, &model->cursor, error);
    bool sent = reader && send_pieces(model, reader, desc, error);
    piece_reader_close(reader);
    return sent && model_finish(model, error) && wait_until_idle(model->device, error);
}

gnl_model *model_load_begin(gnl_device *device, const gnl_model_desc *desc, model_files **files, gnl_error *error) {
    *files = model_files_open(desc->path, true, error);
    bool opened = *files && model_files_add_adapter(*files, desc->lora, error);
    gnl_model *model = opened ? model_begin(device, model_files_checkpoint(*files), desc, error) : NULL;
    if (!model || (model_keep_vision_path(model, desc->path, error) && model_load_mmproj(model, desc, error)))
        return model;
    gnl_model_free(model);
    return NULL;
}

gnl_model *gnl_model_load(gnl_device *device, const gnl_model_desc *desc, gnl_error *error) {
    if (!device || !desc || !desc->path) {
        error_set(error, GNL_ERROR_ARGUMENT, "loading a model needs an open device and a path");
        return NULL;
    }
    model_files *files = NULL;
    gnl_model *model = model_load_begin(device, desc, &files, error);
    if (model && !model_load_finish(model, files, desc, error)) {
        gnl_model_free(model);
        model = NULL;
    }
    model_files_close(files);
    return model;
}
