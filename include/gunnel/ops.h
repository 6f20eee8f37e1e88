// The operations that look at more than one element: products, windows, norms, reductions and attention.
//
// They take F32, F16 or BF16 tensors with any strides, and give F32 unless they say otherwise. Shapes are written with
// the innermost axis first, and a row runs along that axis. Like every graph function they accept NULL, and return it
// after a failure, which sticks to the graph.
#ifndef GUNNEL_OPS_H
#define GUNNEL_OPS_H

#include "shape.h"

// ---- Products ----

// Each row of `b` times each row of `a`: [k, m, p, q] and [k, n, P, Q] give [m, n, P, Q]. P and Q are multiples of p
// and q, and adjacent matrices of `b` share one of `a`.
GNL_API gnl_tensor *gnl_batched_matmul(gnl_tensor *a, gnl_tensor *b);
// The sum of the outer products of their rows: [m, k, p, q] and [n, k, P, Q] give [m, n, P, Q].
GNL_API gnl_tensor *gnl_outer_product(gnl_tensor *a, gnl_tensor *b);

// ---- Windows ----

// How a window slides over a signal [w, channels, batch], an image [w, h, channels, batch] or a volume
// [w, h, d, channels * batch].
typedef struct gnl_window {
    uint32_t axes;                   // 1, 2 or 3
    uint32_t size[3];                // convolutions take it from their filters
    uint32_t stride[3], dilation[3]; // 0 means 1
    uint32_t padding[3];             // on each side
    uint32_t channels;               // of a volume; 0 means that the batch is 1
} gnl_window;

// `filters` is [size..., input channels, output channels]. For a volume its last two axes are one.
GNL_API gnl_tensor *gnl_conv(gnl_tensor *filters, gnl_tensor *x, gnl_window window);
// Each channel by itself. `filters` is [size..., 1, channels].
GNL_API gnl_tensor *gnl_conv_depthwise(gnl_tensor *filters, gnl_tensor *x, gnl_window window);
// `filters` is [size..., output channels, input channels]. Padding crops the result.
GNL_API gnl_tensor *gnl_conv_transposed(gnl_tensor *filters, gnl_tensor *x, gnl_window window);
// A row for each place of the window, with its values channel by channel: [values, places..., batch].
GNL_API gnl_tensor *gnl_im2col(gnl_tensor *x, gnl_window window);

// Its counterpart for signals, col2im: sums [size * channels, frames] that lie `stride` apart into [width, channels].
GNL_API gnl_tensor *gnl_overlap_add(gnl_tensor *x, uint32_t channels, uint32_t stride, uint32_t padding);

typedef enum gnl_pool_kind {
    GNL_POOL_MAX,
    GNL_POOL_MEAN,        // padding counts as zeros
    GNL_POOL_MEAN_INSIDE, // padding does not count
} gnl_pool_kind;

GNL_API gnl_tensor *gnl_pool(gnl_tensor *x, gnl_pool_kind kind, gnl_window window);

// ---- Norms ----

typedef enum gnl_norm_kind {
    GNL_NORM_LAYER, // (x - mean) / sqrt(variance + epsilon)
    GNL_NORM_RMS,   // x / sqrt(mean of squares + epsilon)
    GNL_NORM_L2,    // x / max(length, epsilon)
} gnl_norm_kind;

// Of each row.
GNL_API gnl_tensor *gnl_norm(gnl_tensor *x, gnl_norm_kind kind, float epsilon);
// A layer norm of each group of channels in [w, h, channels, batch]. The last group may have fewer.
GNL_API gnl_tensor *gnl_group_norm(gnl_tensor *x, uint32_t groups, float epsilon);

// ---- Reductions and order ----

// One value for each row: [1, ...].
GNL_API gnl_tensor *gnl_row_sum(gnl_tensor *x);
GNL_API gnl_tensor *gnl_row_mean(gnl_tensor *x);
// I32: the first column that holds the row's largest value.
GNL_API gnl_tensor *gnl_argmax(gnl_tensor *x);
// One value for the whole tensor.
GNL_API gnl_tensor *gnl_sum(gnl_tensor *x);
// I32: in how many places two I32 tensors of one shape agree.
GNL_API gnl_tensor *gnl_count_equal(gnl_tensor *a, gnl_tensor *b);
// Running sums along each row.
GNL_API gnl_tensor *gnl_cumsum(gnl_tensor *x);
// I32: the columns of each row in the order of their values. Equal values keep their order.
GNL_API gnl_tensor *gnl_argsort(gnl_tensor *x, bool descending);
// I32: the columns of each row's `count` largest values, largest first.
GNL_API gnl_tensor *gnl_top_k(gnl_tensor *x, uint32_t count);

// ---- Softmax, attention and positions ----

// What happens to scores [keys, queries, heads, batch] before their softmax, in this order.
typedef struct gnl_scores {
    float scale;       // not 0: 1 for a plain softmax, and usually 1 / sqrt(d) for attention
    float soft_cap;    // if not 0: cap * tanh(score / cap)
    gnl_tensor *mask;  // added, if set; -infinity hides a key. It has at least `queries` rows, and repeats beyond them
    float alibi;       // if not 0, ALiBi's largest bias (usually 8): each head multiplies the mask by its slope
    gnl_tensor *sinks; // if set, [heads]: the score of one more key, whose weight is dropped
} gnl_scores;

// Of each row. A row whose keys are all hidden gives zeros.
GNL_API gnl_tensor *gnl_softmax(gnl_tensor *x, gnl_scores scores);
// The logarithm of a plain softmax, which stays finite where the softmax is 0.
GNL_API gnl_tensor *gnl_log_softmax(gnl_tensor *x);
// Attention that never stores its scores. Queries [d, n, heads, batch], keys [d, m, h, batch] and values
// [e, m, h, batch] give [e * heads, n, batch]. Adjacent query heads share a key head. `e` is a multiple of 8, up to
// 512.
GNL_API gnl_tensor *gnl_attend(gnl_tensor *queries, gnl_tensor *keys, gnl_tensor *values, gnl_scores scores);

typedef enum gnl_rotary_kind {
    GNL_ROTARY_ADJACENT, // pairs are neighbouring columns
    GNL_ROTARY_HALVES,   // pairs are half of `columns` apart, as in GPT-NeoX and in the kinds below
    // These take four positions for each token, as [tokens, 4], and `sections` says how many pairs follow each.
    GNL_ROTARY_SECTIONS,    // Qwen2-VL
    GNL_ROTARY_INTERLEAVED, // Qwen3-VL: the first three take turns
    GNL_ROTARY_VISION,      // Qwen2-VL's encoder: each section starts again at the highest frequency
} gnl_rotary_kind;

typedef struct gnl_rotary_desc {
    gnl_rotary_kind kind;
    uint32_t head_size; // if not 0, `x` is [head_size * heads, tokens] in place of [head_size, heads, tokens, batch]
    uint32_t first, columns; // the part of a head that turns; both even
    uint32_t sections[4];
    float base;           // pair i turns by base^(-2i / columns) for each position; twice the exponent for vision
    gnl_tensor *divisors; // if set, one for each pair's frequency
    float slowdown;       // multiplies the frequencies; 0 means 1
    float magnitude;      // multiplies the result; 0 means 1
    // YaRN: the share of the slowdown that pairs up to `ramp[0]` are spared. It falls to none at pair `ramp[1]`.
    float spared, ramp[2];
    bool inverse; // turns the other way
} gnl_rotary_desc;

// Rotary position embedding. `positions` is I32.
GNL_API gnl_tensor *gnl_rotary(gnl_tensor *x, gnl_tensor *positions, gnl_rotary_desc desc);
// [n] gives [width, n]: cosines, then sines, of each step times frequencies from 1 down to 1 / max_period.
GNL_API gnl_tensor *gnl_timestep_embedding(gnl_tensor *steps, uint32_t width, float max_period);

// ---- Layout ----

// Of any one plain type, which the result keeps.
GNL_API gnl_tensor *gnl_concat(gnl_tensor *a, gnl_tensor *b, unsigned axis);

typedef enum gnl_pad_kind {
    GNL_PAD_ZEROS,
    GNL_PAD_REFLECT, // without repeating the edge; less than the axis's size
    GNL_PAD_WRAP,
} gnl_pad_kind;

GNL_API gnl_tensor *gnl_pad(gnl_tensor *x, gnl_pad_kind kind, const uint32_t before[4], const uint32_t after[4]);
// Moves elements towards the end of each axis, and around.
GNL_API gnl_tensor *gnl_roll(gnl_tensor *x, const int32_t shifts[4]);

typedef enum gnl_filter {
    GNL_FILTER_NEAREST,
    GNL_FILTER_BILINEAR,
    GNL_FILTER_ANTIALIASED, // bilinear, but as wide as a pixel of the result when it shrinks
    GNL_FILTER_BICUBIC,
} gnl_filter;

// Scales to `shape`, in which a size of 0 keeps that axis. The filter works on the first two axes; the others take the
// nearest element.
GNL_API gnl_tensor *gnl_resize(gnl_tensor *x, gnl_shape shape, gnl_filter filter, bool align_corners);

// ---- Triangles ----

// Keep the elements whose column minus row is at most, or at least, `diagonal`. The others become `fill`.
GNL_API gnl_tensor *gnl_lower_triangle(gnl_tensor *x, int32_t diagonal, float fill);
GNL_API gnl_tensor *gnl_upper_triangle(gnl_tensor *x, int32_t diagonal, float fill);
// [n, 1, p, q] gives the diagonal matrices [n, n, p, q].
GNL_API gnl_tensor *gnl_diagonal(gnl_tensor *x);
// Solves a x = b, for a lower triangular [n, n, p, q] and [m, n, p, q].
GNL_API gnl_tensor *gnl_solve_triangular(gnl_tensor *a, gnl_tensor *b);

#endif
