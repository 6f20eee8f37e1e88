// Threads that read and repack a few pieces of weights ahead of the one that is sent to the GPU.
#pragma once

#include "native/files.h"
#include "nn/upload.h"

typedef struct piece_reader piece_reader;

// Begins at `cursor`, and moves it on. All three outlive the reader.
piece_reader *piece_reader_open(const model_files *files, const nn_loader *loader, nn_upload_cursor *cursor,
                                gnl_error *error);
void piece_reader_close(piece_reader *reader);

// Whether every piece has been sent.
bool piece_reader_is_done(const piece_reader *reader);
// Whether piece_reader_send would not have to wait.
bool piece_reader_is_ready(const piece_reader *reader);
// Sends the next piece, and adds the bytes that it took in its file to `bytes`. Call it when the device has room.
bool piece_reader_send(piece_reader *reader, gnl_device *device, uint64_t *bytes, gnl_error *error);
