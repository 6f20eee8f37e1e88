// Loads a model from disk.
#include "models/model.h"
#include "native/mmproj.h"
#include "native/transfer_reader.h"
#include "native/vision_load.h"
#include "native/wait.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

typedef struct disk_origin {
    model_origin calls;
    text path;
    model_files *files; // until the weights are sent
    bool (*progress)(void *user, uint64_t done_bytes, uint64_t total_bytes);
    void *user;
} disk_origin;

static void close_files(disk_origin *self) {
    model_files_close(self->files);
    self->files = NULL;
}

static void free_origin(model_origin *origin) {
    disk_origin *self = (disk_origin *)origin;
    close_files(self);
    text_free(&self->path);
    free(self);
}

static bool open_files(disk_origin *self, const gnl_model_desc *desc, gnl_error *error) {
    *self = (disk_origin){.calls = {free_origin}, .progress = desc->progress, .user = desc->user};
    text_add(&self->path, desc->path);
    if (self->path.failed)
        return FAIL_MEMORY(error);
    self->files = model_files_open(desc->path, true, error);
    return self->files && model_files_add_adapter(self->files, desc->lora, error);
}

// With no device, the model is only inspected.
static gnl_model *open_model(gnl_device *device, const gnl_model_desc *desc, gnl_error *error) {
    disk_origin *origin = calloc(1, sizeof *origin);
    if (!origin) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    const checkpoint *source = open_files(origin, desc, error) ? model_files_checkpoint(origin->files) : NULL;
    gnl_model *model = NULL;
    if (source)
        model = device ? model_begin(device, source, desc, error) : model_inspect(source, desc, error);
    if (!model) {
        free_origin(&origin->calls);
        return NULL;
    }
    model->origin = &origin->calls;
    if (model_keep_vision_path(model, desc->path, error) && model_load_mmproj(model, desc, error))
        return model;
    gnl_model_free(model);
    return NULL;
}

gnl_model *gnl_model_inspect(const gnl_model_desc *desc, gnl_error *error) {
    if (!desc || !desc->path) {
        error_set(error, GNL_ERROR_ARGUMENT, "inspecting a model needs a path");
        return NULL;
    }
    gnl_model *model = open_model(NULL, desc, error);
    if (!model)
        return NULL;
    disk_origin *origin = (disk_origin *)model->origin;
    gnl_error fault = {0};
    if (!desc->no_tokenizer)
        model->tokenizer = tokenizer_create(model_files_checkpoint(origin->files), &fault);
    close_files(origin);
    if (model->tokenizer || desc->no_tokenizer)
        return model;
    error_set(error, fault.status, "%s: %s", desc->path, fault.message);
    gnl_model_free(model);
    return NULL;
}

gnl_model *gnl_model_begin_load(gnl_device *device, const gnl_model_desc *desc, gnl_error *error) {
    if (device && desc && desc->path)
        return open_model(device, desc, error);
    error_set(error, GNL_ERROR_ARGUMENT, "loading a model needs an open device and a path");
    return NULL;
}

static bool send_transfers(gnl_model *model, const disk_origin *origin, transfer_reader *reader, gnl_error *error) {
    for (uint64_t done = 0; !transfer_reader_is_done(reader);) {
        if (!wait_for_room(model->device, error) || !transfer_reader_send(reader, model->device, &done, error))
            return false;
        if (origin->progress && !origin->progress(origin->user, done, model->file_bytes))
            return FAIL(error, GNL_ERROR_CANCELLED, "loading was cancelled");
    }
    return true;
}

bool gnl_model_finish_load(gnl_model *model, gnl_error *error) {
    disk_origin *origin = model ? (disk_origin *)model->origin : NULL;
    if (!origin || !origin->files)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the model is not being loaded; call gnl_model_finish_load once, after gnl_model_begin_load. If it "
                    "failed, free the model and begin again");
    transfer_reader *reader = transfer_reader_open(origin->files, &model->declared, &model->cursor, error);
    bool loaded = reader && send_transfers(model, origin, reader, error);
    transfer_reader_close(reader);
    loaded = loaded && model_finish(model, error) && wait_until_idle(model->device, error);
    close_files(origin);
    return loaded;
}

gnl_model *gnl_model_load(gnl_device *device, const gnl_model_desc *desc, gnl_error *error) {
    gnl_model *model = gnl_model_begin_load(device, desc, error);
    if (!model || gnl_model_finish_load(model, error))
        return model;
    gnl_model_free(model);
    return NULL;
}

bool gnl_model_add_mmproj(gnl_model *model, const char *mmproj, gnl_error *error) {
    if (!model)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_model_add_mmproj was given NULL; pass a model");
    const gnl_model_desc desc = {.path = ((const disk_origin *)model->origin)->path.data, .mmproj = mmproj};
    return model_load_mmproj(model, &desc, error) && model_vision(model, error);
}
