#include "native/transfer_reader.h"

#include "base/array.h"
#include "platform/tasks.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { TRANSFERS_AHEAD = TASKS_MAX_THREADS };

// The three in flight fit one block of wgpu's staging memory. With more, it keeps allocating and freeing another.
enum { TRANSFER_BYTES = 2 << 20 };

typedef struct transfer_task {
    task task;
    bool started, prepared;
    atomic_bool ended;
    nn_transfer transfer;
    file_reader reader;
    uint8_t *bytes;
    size_t capacity;
    gnl_error error;
} transfer_task;

struct transfer_reader {
    const nn_loader *loader;
    nn_upload_cursor *cursor;
    task_pool *pool;
    transfer_task ring[TRANSFERS_AHEAD];
    size_t next;
};

static void prepare_transfer(task *t) {
    transfer_task *self = (transfer_task *)t;
    self->prepared =
        (ARRAY_RESERVE(self->bytes, self->capacity, self->transfer.read.bytes) || FAIL_MEMORY(&self->error)) &&
        file_reader_read(&self->reader, &self->transfer.read, self->bytes, &self->error) &&
        nn_transfer_prepare(&self->transfer, self->bytes, &self->error);
    self->ended = true;
}

static void start_transfer(transfer_reader *reader, transfer_task *slot) {
    slot->ended = false;
    slot->started = nn_transfer_next(reader->loader, reader->cursor, TRANSFER_BYTES, &slot->transfer);
    if (slot->started)
        task_start(reader->pool, &slot->task);
}

transfer_reader *transfer_reader_open(const model_files *files, const nn_loader *loader, nn_upload_cursor *cursor,
                                      gnl_error *error) {
    transfer_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    reader->loader = loader;
    reader->cursor = cursor;
    reader->pool = task_pool_create();
    for (transfer_task *slot = reader->ring; slot < reader->ring + TRANSFERS_AHEAD; slot++) {
        slot->task.run = prepare_transfer;
        slot->reader = model_files_reader(files);
        start_transfer(reader, slot);
    }
    return reader;
}

void transfer_reader_close(transfer_reader *reader) {
    if (!reader)
        return;
    task_pool_free(reader->pool);
    for (transfer_task *slot = reader->ring; slot < reader->ring + TRANSFERS_AHEAD; slot++) {
        nn_transfer_free(&slot->transfer);
        file_reader_close(&slot->reader);
        free(slot->bytes);
    }
    free(reader);
}

bool transfer_reader_is_done(const transfer_reader *reader) {
    return !reader->ring[reader->next].started;
}

bool transfer_reader_is_ready(const transfer_reader *reader) {
    return reader->ring[reader->next].ended;
}

bool transfer_reader_send(transfer_reader *reader, gnl_device *device, uint64_t *bytes, gnl_error *error) {
    transfer_task *slot = &reader->ring[reader->next];
    task_wait(reader->pool, &slot->task);
    if (!slot->prepared)
        return FAIL(error, slot->error.status, "%s", slot->error.message);
    if (!nn_transfer_send(&slot->transfer, device, error))
        return false;
    *bytes += slot->transfer.read.bytes;
    start_transfer(reader, slot);
    reader->next = (reader->next + 1) % TRANSFERS_AHEAD;
    return true;
}
