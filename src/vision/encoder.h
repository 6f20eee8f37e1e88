// A picture encoder: a transformer over patches, of which each square of `merge` to a side then becomes one row of the
// prompt. Patches lie square by square, so those of a row are neighbours.
//
// To add a family, write its file and list it in encoder.c.
#pragma once

#include "nn/decoder.h"
#include "ops/patches.h"
#include "vision/info.h"

#define VISION_SETTING(gguf, hugging_face) NAME("vision." gguf, "vision_config." hugging_face)

enum { VISION_MAX_OUTPUTS = 8, VISION_MAX_TAPS = 4 };
enum { VISION_QUERIES, VISION_KEYS, VISION_VALUES };

typedef struct vision_encoder vision_encoder;

// A patch of a view, which has `rows` by `columns` of them.
typedef struct patch_place {
    uint32_t row, column, rows, columns;
} patch_place;

// A row of the table of positions, and how much of it a patch gets.
typedef struct position_tap {
    uint32_t id;
    float weight;
} position_tap;

typedef struct vision_kind {
    const char *projector_type;   // as an mmproj names it
    const char *architectures[4]; // of the decoders that it serves
    const char *first_tensor;     // in a folder, after a prefix that all of the transformer's tensors share
    const nn_default *defaults;
    // Declares the weights, and fills in all of the encoder that vision_declare does not.
    void (*load)(nn_loader *loader, vision_encoder *e);
    // Sets `tap_count` of them.
    void (*locate)(const vision_encoder *e, patch_place at, position_tap *taps);
    // The first `x`, from op_patches. NULL takes `patch_weights` and `patch_bias`.
    gnl_tensor *(*project)(nn_builder *b, const vision_encoder *e, gnl_tensor *patches);
    // A layer before its attention: the queries, keys and values of `x`.
    void (*begin_layer)(nn_builder *b, const vision_encoder *e, uint32_t layer, gnl_tensor *x, gnl_tensor **heads);
    // And after: the new `x`.
    gnl_tensor *(*end_layer)(nn_builder *b, const vision_encoder *e, uint32_t layer, gnl_tensor *x, gnl_tensor *mixed);
    // One of the outputs, with a row for each square of patches.
    gnl_tensor *(*merge)(nn_builder *b, const vision_encoder *e, uint32_t output, gnl_tensor *x);
} vision_kind;

struct vision_encoder {
    const vision_kind *kind;
    vision_info info;
    nn_loader declared;
    const void *weights; // the family's own

    uint32_t width, layer_count, text_width;
    float epsilon;
    nn_attention_desc attention; // of every layer

    patch_layout layout;
    const nn_matrix *patch_weights[2], *patch_bias; // the products add up; only the first is always there
    const nn_matrix *positions;
    uint32_t tap_count;
    uint32_t table_side;   // the positions that the table has along an axis
    uint32_t most_patches; // along a side of a view; 0 is no limit

    // The first takes the place of embeddings, and follows the last layer, if there are any. The others are for
    // nn_deepen_spans.
    uint32_t output_count, output_layers[VISION_MAX_OUTPUTS];
};

// The decoder that an encoder is to serve.
typedef struct vision_host {
    const nn_loader *declared;
    const model_shape *shape;
} vision_host;

// Whether a folder has an encoder for this decoder.
bool vision_is_in_folder(const checkpoint *source, const char *architecture);
// Reads no weights, and takes no GPU memory. The encoder does not need the checkpoint afterwards.
vision_encoder *vision_declare(const checkpoint *source, vision_host host, gnl_error *error);
void vision_encoder_free(vision_encoder *e);

// Refuses a size that the encoder does not take.
bool vision_check_view(const vision_encoder *e, uint32_t width, uint32_t height, gnl_error *error);

static inline uint32_t vision_patches_per_row(const vision_encoder *e) {
    return e->info.merge * e->info.merge;
}

// Of all outputs side by side.
static inline uint32_t vision_row_width(const vision_encoder *e) {
    return e->text_width * e->output_count;
}

// Tensor cores take only heads that are multiples of 16, and zeros change no score.
static inline uint32_t vision_stored_head_size(const vision_encoder *e) {
    uint32_t size = e->attention.head_size;
    return gpu_uses_tensor_cores(&e->declared.caps) && size % 16 ? size + 8 : size;
}
