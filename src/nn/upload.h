// Streams declared weights to the GPU in bounded pieces: reordered, converted and repacked on the way.
#pragma once

#include "nn/loader.h"

// Zero is the start.
typedef struct nn_uploader {
    size_t upload;
    uint32_t row;
    uint64_t done_bytes;
    struct upload_scratch {
        uint8_t *bytes;
        size_t capacity;
    } converted, planes;
} nn_uploader;

// The bytes that an upload takes from its tensor.
uint64_t nn_upload_bytes(const nn_upload *upload);
// The next bytes to fetch. False once all weights are on their way.
bool nn_upload_wants(const nn_uploader *uploader, const nn_loader *loader, checkpoint_read *read);
// Takes exactly those bytes, and submits them. Call it when the device has room.
bool nn_upload_supply(nn_uploader *uploader, const nn_loader *loader, gnl_device *device, const uint8_t *bytes,
                      gnl_error *error);
void nn_uploader_free(nn_uploader *uploader);
