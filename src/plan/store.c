#include "plan/store.h"

#include "base/array.h"
#include "base/error.h"
#include "base/numbers.h"

#include <stdlib.h>

// With room to spare, so that plans which grow step by step need few new buffers.
static uint64_t size_class(const gnl_device *device, uint64_t bytes) {
    uint64_t power = 4096;
    while (power < bytes)
        power *= 2;
    uint64_t rounded = power <= 16 * MIB ? power : ROUND_UP(bytes, power / 8);
    return MAX(bytes, MIN(rounded, gpu_capabilities(device)->max_buffer_bytes / 16 * 16));
}

gpu_buffer *store_borrow(buffer_store *store, gnl_device *device, uint64_t bytes, const void *borrower,
                         gnl_error *error) {
    struct stored_buffer *best = NULL;
    for (size_t i = 0; i < store->count; i++) {
        struct stored_buffer *item = &store->items[i];
        if (item->last_borrower != borrower && item->bytes >= bytes && (!best || item->bytes < best->bytes))
            best = item;
    }
    if (!best) {
        if (!ARRAY_RESERVE(store->items, store->capacity, store->count + 1)) {
            (void)FAIL_MEMORY(error);
            return NULL;
        }
        best = &store->items[store->count];
        *best = (struct stored_buffer){.bytes = size_class(device, bytes)};
        if (!(best->buffer = gpu_buffer_create(device, best->bytes, error)))
            return NULL;
        store->count++;
    }
    best->borrowers++;
    best->last_borrower = borrower;
    return best->buffer;
}

void store_return(buffer_store *store, gnl_device *device, gpu_buffer *buffer) {
    for (size_t i = 0; i < store->count; i++) {
        struct stored_buffer *item = &store->items[i];
        if (item->buffer != buffer)
            continue;
        item->last_borrower = NULL; // the address may come back as another's
        if (--item->borrowers == 0) {
            gpu_buffer_free(device, buffer);
            *item = store->items[--store->count];
        }
    }
    if (store->count == 0) {
        free(store->items);
        *store = (buffer_store){0};
    }
}
