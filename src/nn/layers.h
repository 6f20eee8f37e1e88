// The blocks that architectures are written in. Each has a function that declares its weights, and one that adds
// it to a graph. Activations have a row per token.
#pragma once

#include "nn/cache.h"
#include "nn/rope.h"
#include "ops/ops.h"

// Tokens of other sequences in the first rows of a chunk's step. Each entry is UINT32_MAX where it does not apply.
typedef struct nn_riders {
    gnl_tensor *rows, *last_keys; // as many as there may be riders
    gnl_tensor *chunk_last_keys;  // for all rows of the step
    gnl_tensor *chunk_slot;
} nn_riders;

// Which of a decoder's layers let the rows of a span see all of that span.
typedef enum span_attention { SPANS_CAUSAL, SPANS_BOTH_WAYS, SPANS_BOTH_WAYS_IN_WINDOWS } span_attention;

// The rows of a step that an encoder made: see nn/spans.h.
typedef struct nn_spans {
    gnl_tensor *rows;  // for each row of the step, its own number if it is one of them; else UINT32_MAX
    gpu_range outputs; // F32, with the step's rows: the first of the encoder's outputs, which the others follow
    uint32_t output_count;
    span_attention attention;
    gnl_tensor *last_keys; // for the layers that attend both ways: an attention_ahead, or UINT32_MAX for a rider
} nn_spans;

typedef struct nn_builder {
    gnl_graph *graph;
    gnl_tensor *tokens;
    // Four U32s for each row. For text in a plain cache they are equal.
    gnl_tensor *indices;    // its number in its sequence, which recurrent layers follow; UINT32_MAX marks padding
    gnl_tensor *positions;  // what the model is told of its place: RoPE's angle, or a learned embedding's row
    gnl_tensor *cache_rows; // where its keys and values go; UINT32_MAX is nowhere
    gnl_tensor *last_keys;  // the index of the last key that it sees; UINT32_MAX is none
    gnl_tensor *lengths;    // of each row's whole text, which picks LongRoPE's factors
    gnl_tensor *places;     // each row's grid_place in its picture, for M-RoPE; NULL when all are text
    gnl_tensor *wanted_rows, *wanted_indices; // of the rows that need logits; NULL is all
    // For embeddings, whole texts lie end to end, with no cache. This is then the attention_range of each row.
    gnl_tensor *ranges;
    bool exact_keys;         // layers of F32 weights then keep their keys and values as F32 too
    gnl_tensor *near_ranges; // the same, for windows that look both ways; else NULL
    gnl_tensor *token_types; // 1 in the second text of a pair, for a model that tells them apart; else 0
    const nn_cache *cache;
    // With a paged cache: as in attention_desc.
    gnl_tensor *pages, *slots;
    uint32_t slot_pages;
    nn_riders riders; // zero without them
    nn_spans spans;   // the same
    bool apart;       // each row is computed as a decoding step of its own
    gpu_range route;  // a state_route, for recurrent layers
    uint32_t depth;   // no index reaches this
    // For an adapter's terms; made when first needed.
    gnl_tensor *exchange;
} nn_builder;

// A vector's values as one row.
gnl_tensor *nn_vector(nn_builder *b, const nn_matrix *vector);
gnl_tensor *nn_matrix_part(nn_builder *b, const nn_matrix *matrix, uint32_t part);
gnl_tensor *nn_look_up(nn_builder *b, const nn_matrix *table, gnl_tensor *ids);
// Looks up the tokens.
gnl_tensor *nn_embed(nn_builder *b, const nn_matrix *table);
gnl_tensor *nn_matmul(nn_builder *b, const nn_matrix *matrix, gnl_tensor *x);
// The logits of the final states `x`; for embeddings, those states themselves.
gnl_tensor *nn_output(nn_builder *b, const nn_matrix *head, gnl_tensor *x);
// Drops the rows that need no logits, from `b->indices` too. Nothing after the last attention depends on them.
gnl_tensor *nn_keep_wanted(nn_builder *b, gnl_tensor *x);
// Room for results that arrive in parts, with the rows of `like`.
gnl_tensor *nn_scratch_like(nn_builder *b, const gnl_tensor *like, uint32_t columns);

// ---- Norms ----

typedef struct nn_norm {
    const nn_matrix *weight, *bias;
    float epsilon;
} nn_norm;

nn_norm nn_load_norm(nn_loader *loader, nn_name name, uint32_t width, float epsilon);
// For one head, whose columns are reordered as its projection's rows are.
nn_norm nn_load_head_norm(nn_loader *loader, nn_name name, uint32_t size, float epsilon, nn_pairing pairing);
gnl_tensor *nn_rms_norm(nn_builder *b, const nn_norm *norm, gnl_tensor *x);

nn_norm nn_load_layer_norm(nn_loader *loader, nn_name name, uint32_t width, float epsilon);
gnl_tensor *nn_layer_norm(nn_builder *b, const nn_norm *norm, gnl_tensor *x);

// ---- Linear layers, with biases where the checkpoint has them ----

enum { NN_MAX_OUTPUTS = 4 };

typedef struct nn_output_desc {
    nn_name name;
    uint32_t rows;
    nn_pairing pairing;
    uint32_t first_row, fused_rows; // when it is a part of a tensor with this many rows
    uint32_t run;                   // see nn_upload
    nn_pairing folder_pairing;      // only if it differs from a GGUF file's, as an adapter may be of either kind
} nn_output_desc;

// Outputs that share an input. Neighbours of one format share a matrix too, and so a dispatch.
typedef struct nn_linear {
    uint32_t output_count;
    struct nn_output {
        const nn_matrix *matrix;
        uint32_t first_row, rows;
        bool biased;
    } outputs[NN_MAX_OUTPUTS];
    const nn_matrix *biases;    // of all outputs, end to end
    const struct nn_lora *lora; // may be NULL
} nn_linear;

nn_linear nn_load_joined(nn_loader *loader, uint32_t columns, const nn_output_desc *outputs, uint32_t count);
nn_linear nn_load_linear(nn_loader *loader, nn_name name, uint32_t columns, uint32_t rows);
void nn_apply_joined(nn_builder *b, const nn_linear *linear, gnl_tensor *x, gnl_tensor **outputs);
gnl_tensor *nn_apply(nn_builder *b, const nn_linear *linear, gnl_tensor *x);

// ---- Feed-forward ----

typedef struct nn_feed_forward {
    nn_linear gate, up, down;
} nn_feed_forward;

// Under the names that most decoders use.
nn_feed_forward nn_load_feed_forward(nn_loader *loader, uint32_t width, uint32_t hidden);
gnl_tensor *nn_swiglu(nn_builder *b, const nn_feed_forward *weights, gnl_tensor *x);
gnl_tensor *nn_geglu(nn_builder *b, const nn_feed_forward *weights, gnl_tensor *x);

// ---- Self-attention with a KV cache ----

typedef struct nn_attention_desc {
    nn_name query, key, value, output;
    bool fused;                   // `query` names one tensor with all three
    nn_name query_norm, key_norm; // RMS norms of each head, if named
    bool value_norm;              // the same, with no weight
    float epsilon;
    uint32_t width, heads, key_heads, head_size;
    uint32_t window;     // 0 is the whole context
    float scale;         // of the scores; 0 is 1 / sqrt(head_size)
    const nn_rope *rope; // NULL when positions come with the embedding
    bool split_pairs;    // the checkpoint pairs a head's halves: see nn_pairing
    bool gguf_reorders;  // a folder does, and GGUF does not
    position_scale query_scale;
    const struct nn_attention_weights *shared; // an earlier layer, whose keys and values this one uses as its own
} nn_attention_desc;

typedef struct nn_attention_weights {
    nn_attention_desc desc;
    nn_linear inputs, output;
    nn_norm query_norm, key_norm;
    const nn_matrix *sinks, *distance_biases; // as in attention_desc; may be NULL
    size_t cache_layer;
} nn_attention_weights;

// For the architectures whose queries and keys the converter to GGUF has already reordered, as it does Llama's.
void nn_pair_as_llama(const nn_loader *loader, nn_attention_desc *desc);
nn_attention_weights nn_load_attention(nn_loader *loader, const nn_attention_desc *desc);
gnl_tensor *nn_attention(nn_builder *b, const nn_attention_weights *weights, gnl_tensor *x);

// The same without the projections in and out: norms, RoPE, the cache and the mixing of heads.
nn_attention_weights nn_load_heads(nn_loader *loader, const nn_attention_desc *desc);
nn_pairing nn_pairing_of(const nn_attention_desc *desc);
// Only the norms and RoPE.
void nn_prepare_heads(nn_builder *b, const nn_attention_weights *weights, gnl_tensor **queries, gnl_tensor **keys,
                      gnl_tensor **values);
gnl_tensor *nn_attend(nn_builder *b, const nn_attention_weights *weights, gnl_tensor *queries, gnl_tensor *keys,
                      gnl_tensor *values);
