// Streams declared weights to the GPU in bounded transfers: reordered, converted and repacked on the way.
#pragma once

#include "nn/loader.h"

enum { NN_TRANSFER_BYTES = 4 << 20 }; // for a host that supplies one transfer at a time

// Zero is the start.
typedef struct nn_upload_cursor {
    size_t upload;
    uint32_t row;
} nn_upload_cursor;

// Some rows of one upload. Zero is empty, and a transfer keeps its arrays from one use to the next.
typedef struct nn_transfer {
    const nn_upload *upload;
    uint32_t row, rows;
    checkpoint_read read;
    struct transfer_bytes {
        uint8_t *bytes;
        size_t length, capacity;
    } converted, planes;
    struct transfer_write {
        gpu_range to;
        size_t from; // in `planes`
    } *writes;
    size_t write_count, write_capacity;
} nn_transfer;

// Puts the uploads in the order of their bytes, so that each file is read from start to end, as a download delivers it.
void nn_sort_uploads(nn_loader *loader);
// Whether any upload reads the tensor. Call it after nn_sort_uploads.
bool nn_is_uploaded(const nn_loader *loader, const checkpoint_tensor *tensor);
// The bytes that an upload takes from its tensor.
uint64_t nn_upload_bytes(const nn_upload *upload);
// Makes `transfer` the one at the cursor, and moves that on. False after the last.
// It has about `bytes`, unless the layout of its upload asks for more.
bool nn_transfer_next(const nn_loader *loader, nn_upload_cursor *cursor, uint32_t bytes, nn_transfer *transfer);
// Takes the bytes of `transfer->read`. Any thread may do this, for different transfers at once.
bool nn_transfer_prepare(nn_transfer *transfer, const uint8_t *bytes, gnl_error *error);
// Submits a prepared transfer. Call it when the device has room.
bool nn_transfer_send(const nn_transfer *transfer, gnl_device *device, gnl_error *error);
void nn_transfer_free(nn_transfer *transfer);
