// Loads a picture encoder from disk, a little at each poll of an engine, once a prompt needs it.
#include "native/vision_load.h"
#include "models/model.h"
#include "native/transfer_reader.h"
#include "plan/replay.h"
#include "platform/platform.h"
#include "vision/encoder.h"

#include <stdlib.h>

typedef struct disk_supplier {
    vision_supplier calls;
    text path;
    model_files *files; // these two only while it loads
    transfer_reader *reader;
} disk_supplier;

static void stop(disk_supplier *self) {
    transfer_reader_close(self->reader);
    model_files_close(self->files);
    self->reader = NULL;
    self->files = NULL;
}

// The files may have been replaced since the model was loaded, which may be days ago.
static bool check_unchanged(const disk_supplier *self, const nn_loader *weights, gnl_error *error) {
    for (size_t i = 0; i < weights->upload_count; i++) {
        const checkpoint_tensor *then = weights->uploads[i].source;
        const checkpoint_tensor *now = checkpoint_find(model_files_checkpoint(self->files), then->name);
        if (!now || now->offset != then->offset || now->bytes != then->bytes || strcmp(now->type, then->type) != 0 ||
            strcmp(now->file, then->file) != 0)
            return FAIL(error, GNL_ERROR_IO, "%s: has changed since the model was loaded; load the model again",
                        self->path.data);
    }
    return true;
}

static bool start(disk_supplier *self, model_sight *sight, gnl_error *error) {
    const nn_loader *weights = &sight->encoder->declared;
    self->files = model_files_open(self->path.data, true, error);
    if (self->files && check_unchanged(self, weights, error))
        self->reader = transfer_reader_open(self->files, weights, &sight->cursor, error);
    return self->reader != NULL;
}

static bool advance(vision_supplier *supplier, gnl_model *model, gnl_error *error) {
    disk_supplier *self = (disk_supplier *)supplier;
    bool fine = self->reader || start(self, &model->sight, error);
    for (uint64_t bytes = 0; fine && transfer_reader_is_ready(self->reader) && replay_has_room(model->device);)
        fine = transfer_reader_send(self->reader, model->device, &bytes, error);
    if (fine && !transfer_reader_is_done(self->reader))
        return true;
    stop(self);
    return fine && vision_finish(model, error);
}

static void free_supplier(vision_supplier *supplier) {
    disk_supplier *self = (disk_supplier *)supplier;
    stop(self);
    text_free(&self->path);
    free(self);
}

bool model_keep_vision_path(gnl_model *model, const char *path, gnl_error *error) {
    if (!model->sight.encoder || model->sight.supplier)
        return true;
    disk_supplier *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(error);
    *self = (disk_supplier){.calls = {advance, free_supplier}, .path = platform_full_path(path)};
    model->sight.supplier = &self->calls;
    return (self->path.length && !self->path.failed) || FAIL_MEMORY(error);
}

bool model_load_vision(gnl_model *model, const char *path, gnl_error *error) {
    if (model->sight.encoder)
        return true;
    model_files *files = model_files_open(path, true, &model->sight.fault);
    bool added =
        files ? model_add_vision(model, model_files_checkpoint(files), error) : model_vision(model, error) != NULL;
    model_files_close(files);
    return added && model_keep_vision_path(model, path, error);
}
