#include "transfer.h"

#include "base/numbers.h"
#include "native/wait.h"

#include <string.h>

enum { WORD = 4, PIECE_BYTES = 8 << 20 };

bool transfer_read(transfer *t, gpu_range from, void *data, gnl_error *error) {
    if (!t->readback && !(t->readback = gpu_readback_create(t->device, PIECE_BYTES, error)))
        return false;
    for (uint64_t done = 0; done < from.bytes;) {
        uint64_t at = from.offset + done, skipped = at % WORD, count = MIN(from.bytes - done, PIECE_BYTES - skipped);
        gpu_work work = {.readback = t->readback,
                         .result = {from.buffer, at - skipped, ROUND_UP(skipped + count, WORD)}};
        if (!gpu_submit(t->device, &work, error) || !wait_until_idle(t->device, error))
            return false;
        const uint8_t *bytes = gpu_readback_data(t->device, t->readback);
        if (!bytes)
            return FAIL(error, GNL_ERROR_DEVICE, "results could not be read from %s", gnl_device_name(t->device));
        memcpy((uint8_t *)data + done, bytes + skipped, (size_t)count);
        done += count;
    }
    return true;
}

static bool write_within_word(transfer *t, gpu_range to, const void *data, gnl_error *error) {
    uint8_t bytes[WORD];
    gpu_range word = {to.buffer, to.offset - to.offset % WORD, WORD};
    if (!transfer_read(t, word, bytes, error))
        return false;
    memcpy(bytes + to.offset % WORD, data, (size_t)to.bytes);
    return gpu_write(t->device, word, bytes, error);
}

// Written bytes stay in host memory until a submit has carried them.
static bool write_words(transfer *t, gpu_range to, const void *data, gnl_error *error) {
    if (!gpu_write(t->device, to, data, error))
        return false;
    t->staged_bytes += to.bytes;
    if (t->staged_bytes < PIECE_BYTES)
        return true;
    t->staged_bytes = 0;
    return wait_for_room(t->device, error) && gpu_submit(t->device, &(gpu_work){0}, error);
}

bool transfer_write(transfer *t, gpu_range to, const void *data, gnl_error *error) {
    for (uint64_t done = 0; done < to.bytes;) {
        uint64_t at = to.offset + done, left = to.bytes - done;
        bool whole = at % WORD == 0 && left >= WORD;
        gpu_range piece = {to.buffer, at, whole ? MIN(left - left % WORD, PIECE_BYTES) : MIN(left, WORD - at % WORD)};
        if (!(whole ? write_words : write_within_word)(t, piece, (const uint8_t *)data + done, error))
            return false;
        done += piece.bytes;
    }
    return true;
}
