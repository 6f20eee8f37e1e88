// The operations that graphs are built from, beside those of gunnel_tensor.h. Results are F32.
#pragma once

#include "graph/graph.h"
#include "gunnel/ops.h"

// Row i of the result is row `ids[i] - first_id` of `table`, or zeros when there is no such row.
// `ids` is U32, one per row; `table` is weights or floats.
gnl_tensor *op_get_rows(gnl_tensor *table, gnl_tensor *ids, uint32_t first_id);
// Writes row i of `source` over row `ids[i]` of `target`, unless there is no such row. Returns `target`.
// A Q8 target is rounded as by op_quantize.
gnl_tensor *op_set_rows(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids);
// The same, but ids wrap around the target's rows. Only UINT32_MAX writes nothing.
gnl_tensor *op_set_ring_rows(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids);

// Row i of the result is the mean of the rows of `x` in `ranges[i]`, an attention_range; zeros for UINT32_MAX.
gnl_tensor *op_mean_rows(gnl_tensor *x, gnl_tensor *ranges);

// Each row of `x` times each row of `weights`: [k, n] and [k, m] give [m, n].
gnl_tensor *op_matmul(gnl_tensor *weights, gnl_tensor *x);
enum { MATMUL_MAX_STACKED = 3 };
// The same in one dispatch, for matrices of several formats that stand one above the other. Only some products can.
bool matmul_can_stack(gnl_tensor *const *weights, uint32_t count, const gnl_tensor *x);
gnl_tensor *matmul_stacked(gnl_tensor *const *weights, uint32_t count, gnl_tensor *x);
// Rounds each 32 columns to signed bytes with one scale. op_matmul does this where it pays.
gnl_tensor *op_quantize(gnl_tensor *x);

gnl_tensor *op_row_norm(gnl_tensor *x, gnl_norm_kind kind, float epsilon);
// An RMS norm of each row, which the product that reads it may absorb.
gnl_tensor *op_rms_norm(gnl_tensor *x, float epsilon);
// An RMS norm of each head in a row. Its size is a multiple of 4.
gnl_tensor *op_head_norm(gnl_tensor *x, uint32_t head_size, float epsilon);

// Rotates adjacent pairs of columns by their row's position. `table` is U32, with two words for each pair of a
// head: its turns per position, times 2^32, and the f32 bits of a factor.
gnl_tensor *op_rope(gnl_tensor *x, gnl_tensor *positions, gnl_tensor *table);
// LongRoPE. `table` has a second row, for the rows of `x` whose entry in `lengths` is above `short_length`.
gnl_tensor *op_long_rope(gnl_tensor *x, gnl_tensor *positions, gnl_tensor *table, gnl_tensor *lengths,
                         uint32_t short_length);

// M-RoPE. `places` has a grid_place for each row. The table's second row says of each pair, with a word of 0 or 1 each,
// whether it adds the place's row and its column to the position.
gnl_tensor *op_grid_rope(gnl_tensor *x, gnl_tensor *positions, gnl_tensor *table, gnl_tensor *places);

static inline uint32_t grid_place(uint32_t row, uint32_t column) {
    return row << 16 | column;
}

typedef struct position_scale {
    float strength;
    uint32_t period;
} position_scale;

// Multiplies each row by 1 + strength * ln(1 + floor(position / period)).
gnl_tensor *op_scale_by_position(gnl_tensor *x, gnl_tensor *positions, position_scale scale);

typedef struct attention_desc {
    uint32_t head_size; // a multiple of 8, at most ATTENTION_MAX_HEAD_SIZE
    uint32_t window;    // a query sees at most this many keys, up to its last; 0 is all
    float scale;
    bool ring;         // key i is in row i % rows of the keys and values, which hold at least a window
    bool ranges;       // a query's last key is an attention_range; the window still counts from its last row
    bool ahead;        // a query's last key is an attention_ahead
    gnl_tensor *sinks; // if set, F32: for each head, the score of one more key, whose value is zero
    bool apart;        // the queries are few, and need not share their keys
    // If set, U32 with `slot_pages` entries for each sequence: the pages of keys that are its own, in order.
    // `slots` then names the sequence of each query `apart`, or else with its first entry, of all. No last key reaches
    // `depth`.
    gnl_tensor *pages, *slots;
    uint32_t slot_pages, depth;
    // If set, F32: for each bucket of ops/distance_biases.wgsl, what each head adds to the score of a key that lies so
    // many rows from its query. Not with sinks.
    gnl_tensor *distance_biases;
} attention_desc;

enum {
    ATTENTION_MAX_HEAD_SIZE = 512,
    ATTENTION_DISTANCE_BUCKETS = 32,
    ATTENTION_PAGE = 32,         // rows of keys
    ATTENTION_SHORT_CACHE = 512, // one query over at most this many rows of cache takes a single dispatch
    ATTENTION_INDEX_BITS = 21,   // of an attention_ahead
};

// The rows of keys from `first` to `last`, which is below 65,535.
static inline uint32_t attention_range(uint32_t first, uint32_t last) {
    return first << 16 | last;
}

// A query at `index` that also sees so many keys after its own, fewer than 2,047. Its window counts from `index`.
static inline uint32_t attention_ahead(uint32_t index, uint32_t later_keys) {
    return later_keys << ATTENTION_INDEX_BITS | index;
}

// Causal attention. Row i of `queries` sees rows 0 to `last_keys[i]` of the F16 or Q8 `keys` and `values`, and nothing
// when that is UINT32_MAX. Rows hold whole heads, and adjacent query heads share a key head.
// F32 keys and values will do too, though not on tensor cores.
gnl_tensor *op_attention(gnl_tensor *queries, gnl_tensor *keys, gnl_tensor *values, gnl_tensor *last_keys,
                         attention_desc desc);
