// Turns a format's planes back into ggml's blocks. Repacking moves, copies and inverts bits, so its inverse is learned
// by watching where each bit goes.
#pragma once

#include "gunnel/base.h"
#include "quant/quant.h"

// Zero has learned nothing yet.
typedef struct unpacker {
    struct bit_move *moves;
    size_t move_count;
} unpacker;

bool unpack_blocks(unpacker *u, const quant_format *format, uint8_t *const planes[], size_t count, uint8_t *blocks,
                   gnl_error *error);
