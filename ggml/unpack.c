#include "unpack.h"

#include "base/error.h"
#include "base/half.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_BYTES = 2 * QUANT_MAX_BLOCK_VALUES }; // of a block, and of its share of a plane

// Takes the bits `mask` of a byte of a plane, inverted where `flip` says, to a byte of the block.
typedef struct bit_move {
    uint16_t from, to;
    uint8_t plane, mask, flip;
    uint8_t shift; // 8 leaves them in place
} bit_move;

typedef struct repacked {
    uint8_t planes[QUANT_MAX_PLANES][MAX_BYTES];
} repacked;

static repacked repack_block(const quant_format *format, const uint8_t *block) {
    repacked out = {0};
    uint8_t *planes[QUANT_MAX_PLANES];
    for (unsigned p = 0; p < QUANT_MAX_PLANES; p++)
        planes[p] = out.planes[p];
    quant_repack(format, block, format->block_values, planes);
    return out;
}

static bit_move follow_bit(const quant_format *format, const repacked *zeros, unsigned byte, unsigned bit) {
    uint8_t block[MAX_BYTES] = {0};
    block[byte] = (uint8_t)(1U << bit);
    repacked one = repack_block(format, block);
    for (unsigned p = 0; p < QUANT_MAX_PLANES; p++) {
        for (unsigned i = 0; i < 8 * format->plane_bytes[p]; i++) {
            unsigned mask = 1U << i % 8, before = zeros->planes[p][i / 8];
            if ((one.planes[p][i / 8] ^ before) & mask)
                return (bit_move){(uint16_t)(i / 8), (uint16_t)byte,  (uint8_t)p,
                                  (uint8_t)mask,     (uint8_t)before, (uint8_t)(8 + bit - i % 8)};
        }
    }
    return (bit_move){.to = (uint16_t)byte};
}

static bool learn(unpacker *u, const quant_format *format) {
    u->moves = calloc(8 * (size_t)format->block_bytes, sizeof *u->moves);
    repacked zeros = repack_block(format, (uint8_t[MAX_BYTES]){0});
    for (unsigned i = 0; u->moves && i < 8 * format->block_bytes; i++) {
        bit_move move = follow_bit(format, &zeros, i / 8, i % 8), *last = &u->moves[u->move_count - (i > 0)];
        if (i % 8 && last->from == move.from && last->plane == move.plane && last->shift == move.shift)
            last->mask |= move.mask;
        else
            u->moves[u->move_count++] = move;
    }
    return u->moves != NULL;
}

// The one field that repacking computes: Q3_K's last two bytes become a small f32 at the start of plane 2.
static void restore_q3_k_scale(const quant_format *format, const uint8_t *plane, size_t count, uint8_t *blocks) {
    for (size_t b = 0; b < count; b++) {
        float scale;
        memcpy(&scale, plane + b * format->plane_bytes[2], sizeof scale);
        half_store(blocks + (b + 1) * format->block_bytes - 2, scale * 0x1p31F);
    }
}

bool unpack_blocks(unpacker *u, const quant_format *format, uint8_t *const planes[], size_t count, uint8_t *blocks,
                   gnl_error *error) {
    if (!u->moves && !learn(u, format))
        return FAIL_MEMORY(error);
    memset(blocks, 0, count * format->block_bytes);
    for (size_t b = 0; b < count; b++) {
        uint8_t *block = blocks + b * format->block_bytes;
        for (const bit_move *move = u->moves; move < u->moves + u->move_count; move++) {
            unsigned bits = planes[move->plane][b * format->plane_bytes[move->plane] + move->from];
            block[move->to] |= (uint8_t)(((bits ^ move->flip) & move->mask) << move->shift >> 8);
        }
    }
    if (strcmp(format->name, "Q3_K") == 0)
        restore_q3_k_scale(format, planes[2], count, blocks);
    return true;
}
