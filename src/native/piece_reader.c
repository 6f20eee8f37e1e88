#include "native/piece_reader.h"

#include "base/array.h"
#include "platform/tasks.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { PIECES_AHEAD = TASKS_MAX_THREADS };

typedef struct piece_task {
    task task;
    bool started, prepared;
    atomic_bool ended;
    nn_piece piece;
    file_reader reader;
    uint8_t *bytes;
    size_t capacity;
    gnl_error error;
} piece_task;

struct piece_reader {
    const nn_loader *loader;
    nn_upload_cursor *cursor;
    task_pool *pool;
    piece_task ring[PIECES_AHEAD];
    size_t next;
};

static void prepare_piece(task *t) {
    piece_task *self = (piece_task *)t;
    self->prepared =
        (ARRAY_RESERVE(self->bytes, self->capacity, self->piece.read.bytes) || FAIL_MEMORY(&self->error)) &&
        file_reader_read(&self->reader, &self->piece.read, self->bytes, &self->error) &&
        nn_piece_prepare(&self->piece, self->bytes, &self->error);
    self->ended = true;
}

static void start_piece(piece_reader *reader, piece_task *slot) {
    slot->ended = false;
    slot->started = nn_piece_next(reader->loader, reader->cursor, &slot->piece);
    if (slot->started)
        task_start(reader->pool, &slot->task);
}

piece_reader *piece_reader_open(const model_files *files, const nn_loader *loader, nn_upload_cursor *cursor,
                                gnl_error *error) {
    piece_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    reader->loader = loader;
    reader->cursor = cursor;
    reader->pool = task_pool_create();
    for (piece_task *slot = reader->ring; slot < reader->ring + PIECES_AHEAD; slot++) {
        slot->task.run = prepare_piece;
        slot->reader = model_files_reader(files);
        start_piece(reader, slot);
    }
    return reader;
}

void piece_reader_close(piece_reader *reader) {
    if (!reader)
        return;
    task_pool_free(reader->pool);
    for (piece_task *slot = reader->ring; slot < reader->ring + PIECES_AHEAD; slot++) {
        nn_piece_free(&slot->piece);
        file_reader_close(&slot->reader);
        free(slot->bytes);
    }
    free(reader);
}

bool piece_reader_is_done(const piece_reader *reader) {
    return !reader->ring[reader->next].started;
}

bool piece_reader_is_ready(const piece_reader *reader) {
    return reader->ring[reader->next].ended;
}

bool piece_reader_send(piece_reader *reader, gnl_device *device, uint64_t *bytes, gnl_error *error) {
    piece_task *slot = &reader->ring[reader->next];
    task_wait(reader->pool, &slot->task);
    if (!slot->prepared)
        return FAIL(error, slot->error.status, "%s", slot->error.message);
    if (!nn_piece_send(&slot->piece, device, error))
        return false;
    *bytes += slot->piece.read.bytes;
    start_piece(reader, slot);
    reader->next = (reader->next + 1) % PIECES_AHEAD;
    return true;
}
