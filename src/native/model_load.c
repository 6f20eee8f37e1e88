// Loads a model from disk. Threads read and repack a few pieces ahead of the one that is sent to the GPU.
#include "native/model_load.h"

#include "base/array.h"
#include "models/model.h"
#include "native/wait.h"
#include "platform/tasks.h"

#include <stdlib.h>

enum { PIECES_AHEAD = TASKS_MAX_THREADS };

typedef struct piece_task {
    task task;
    bool started, prepared;
    nn_piece piece;
    file_reader reader;
    uint8_t *bytes;
    size_t capacity;
    gnl_error error;
} piece_task;

static void prepare_piece(task *t) {
    piece_task *self = (piece_task *)t;
    self->prepared =
        (ARRAY_RESERVE(self->bytes, self->capacity, self->piece.read.bytes) || FAIL_MEMORY(&self->error)) &&
        file_reader_read(&self->reader, &self->piece.read, self->bytes, &self->error) &&
        nn_piece_prepare(&self->piece, self->bytes, &self->error);
}

static void start_piece(gnl_model *model, task_pool *pool, piece_task *slot) {
    slot->started = nn_piece_next(&model->declared, &model->cursor, &slot->piece);
    if (slot->started)
        task_start(pool, &slot->task);
}

static bool send_pieces(gnl_model *model, task_pool *pool, piece_task *ring, const gnl_model_desc *desc,
                        gnl_error *error) {
    uint64_t done = 0;
    for (size_t i = 0; ring[i].started; i = (i + 1) % PIECES_AHEAD) {
        piece_task *slot = &ring[i];
        task_wait(pool, &slot->task);
        if (!slot->prepared)
            return FAIL(error, slot->error.status, "%s", slot->error.message);
        if (!wait_for_room(model->device, error) || !nn_piece_send(&slot->piece, model->device, error))
            return false;
        done += slot->piece.read.bytes;
        start_piece(model, pool, slot);
        if (desc->progress && !desc->progress(desc->user, done, model->file_bytes))
            return FAIL(error, GNL_ERROR_CANCELLED, "loading was cancelled");
    }
    return true;
}

bool model_load_finish(gnl_model *model, const model_files *files, const gnl_model_desc *desc, gnl_error *error) {
    piece_task *ring = calloc(PIECES_AHEAD, sizeof *ring);
    if (!ring)
        return FAIL_MEMORY(error);
    task_pool *pool = task_pool_create();
    for (piece_task *slot = ring; slot < ring + PIECES_AHEAD; slot++) {
        *slot = (piece_task){.task.run = prepare_piece, .reader = model_files_reader(files)};
        start_piece(model, pool, slot);
    }
    bool sent = send_pieces(model, pool, ring, desc, error);
    task_pool_free(pool);
    for (piece_task *slot = ring; slot < ring + PIECES_AHEAD; slot++) {
        nn_piece_free(&slot->piece);
        file_reader_close(&slot->reader);
        free(slot->bytes);
    }
    free(ring);
    return sent && model_finish(model, error) && wait_until_idle(model->device, error);
}

gnl_model *model_load_begin(gnl_device *device, const gnl_model_desc *desc, model_files **files, gnl_error *error) {
    *files = model_files_open(desc->path, true, error);
    return *files ? model_begin(device, model_files_checkpoint(*files), desc, error) : NULL;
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
