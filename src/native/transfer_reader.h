// Threads that read and repack a few transfers of weights ahead of the one that is sent to the GPU.
#pragma once

#include "native/files.h"
#include "nn/upload.h"

typedef struct transfer_reader transfer_reader;

// Begins at `cursor`, and moves it on. All three outlive the reader.
transfer_reader *transfer_reader_open(const model_files *files, const nn_loader *loader, nn_upload_cursor *cursor,
                                      gnl_error *error);
void transfer_reader_close(transfer_reader *reader);

// Whether every transfer has been sent.
bool transfer_reader_is_done(const transfer_reader *reader);
// Whether transfer_reader_send would not have to wait.
bool transfer_reader_is_ready(const transfer_reader *reader);
// Sends the next transfer, and adds the bytes that it took in its file to `bytes`. Call it when the device has room.
bool transfer_reader_send(transfer_reader *reader, gnl_device *device, uint64_t *bytes, gnl_error *error);
