// The blocks that architectures are written in. Each has a function that declares its weights, and one that adds
// it to a graph. Activations have a row per token.
#pragma once

#include "nn/cache.h"
#include "nn/rope.h"
#include "ops/ops.h"

typedef struct nn_builder {
    gnl_graph *graph;
    gnl_tensor *tokens, *positions;
    gnl_tensor *wanted_rows; // the rows that need logits; NULL is all
    const nn_cache *cache;
    uint32_t depth; // no position reaches this
} nn_builder;

// A vector's values as one row.
gnl_tensor *nn_vector(nn_builder *b, const nn_matrix *vector);
gnl_tensor *nn_embed(nn_builder *b, const nn_matrix *table);
gnl_tensor *nn_matmul(nn_builder *b, const nn_matrix *matrix, gnl_tensor *x);
// Drops the rows that need no logits. Nothing after the last attention depends on them.
gnl_tensor *nn_keep_wanted(nn_builder *b, gnl_tensor *x);
// Room for results that arrive in parts, with the rows of `like`.
gnl_tensor *nn_scratch_like(nn_builder *b, const gnl_tensor *like, uint32_t columns);

// ---- RMS norm ----

typedef struct nn_norm {
    const nn_matrix *weight;
    float epsilon;
} nn_norm;

nn_norm nn_load_norm(nn_loader *loader, nn_name name, uint32_t width, float epsilon);
gnl_tensor *nn_rms_norm(nn_builder *b, const nn_norm *norm, gnl_tensor *x);

// ---- Linear layers, with biases where the checkpoint has them ----

enum { NN_MAX_OUTPUTS = 3 };

typedef struct nn_output_desc {
    nn_name name;
    uint32_t rows;
    nn_pairing pairing;
} nn_output_desc;

// Outputs that share an input. Neighbours of one format share a matrix too, and so a dispatch.
typedef struct nn_linear {
    uint32_t output_count;
    struct nn_output {
        const nn_matrix *matrix;
        uint32_t first_row, rows;
        bool biased;
    } outputs[NN_MAX_OUTPUTS];
    const nn_matrix *biases; // of all outputs, end to end
} nn_linear;

nn_linear nn_load_joined(nn_loader *loader, uint32_t columns, const nn_output_desc *outputs, uint32_t count);
nn_linear nn_load_linear(nn_loader *loader, nn_name name, uint32_t columns, uint32_t rows);
void nn_apply_joined(nn_builder *b, const nn_linear *linear, gnl_tensor *x, gnl_tensor **outputs);
gnl_tensor *nn_apply(nn_builder *b, const nn_linear *linear, gnl_tensor *x);

// ---- Feed-forward ----

typedef struct nn_feed_forward {
    nn_linear gate, up, down;
} nn_feed_forward;

gnl_tensor *nn_swiglu(nn_builder *b, const nn_feed_forward *weights, gnl_tensor *x);

// ---- Self-attention with rotary positions and a KV cache ----

typedef struct nn_attention_desc {
    nn_name query, key, value, output;
    uint32_t width, heads, key_heads;
    uint32_t window; // 0 is the whole context
    const nn_rope *rope;
    bool split_pairs; // the checkpoint pairs a head's halves: see nn_pairing
} nn_attention_desc;

typedef struct nn_attention_weights {
    nn_linear inputs, output;
    const nn_rope *rope;
    uint32_t heads, key_heads, window;
    size_t cache_layer;
} nn_attention_weights;

nn_attention_weights nn_load_attention(nn_loader *loader, const nn_attention_desc *desc);
gnl_tensor *nn_attention(nn_builder *b, const nn_attention_weights *weights, gnl_tensor *x);
