// What the families of picture encoders share.
#pragma once

#include "vision/encoder.h"

enum { VISION_MAX_MERGE = 8 };

// The first tensor whose name ends so, or NULL.
const checkpoint_tensor *vision_find_ending(const checkpoint *source, const char *ending);
// Lets "model." stand for whatever a folder has before `ending` in a tensor's name.
void vision_find_body(nn_loader *loader, const char *ending);

// Reads the sizes that all families have, and `merge` under this name. False after a failure.
bool vision_load_sizes(nn_loader *loader, vision_encoder *e, nn_name layers, nn_name heads, nn_name merge);
// Sets how levels become floats, by the processor's mean and deviation, or else by these.
void vision_load_levels(nn_loader *loader, vision_encoder *e, float mean, float deviation);
// The matrix that takes op_patches, from a tensor of this shape.
const nn_matrix *vision_load_patch_weights(nn_loader *loader, const vision_encoder *e, nn_name name,
                                           const uint64_t shape[4]);
// Gemma 4's positions: a table for columns and one for rows, in one tensor whose `axis` counts the places.
void vision_load_axis_tables(nn_loader *loader, vision_encoder *e, nn_name name, unsigned axis);
const nn_matrix *vision_load_gemma4_projection(nn_loader *loader, const vision_encoder *e);
// The layer that gives an output. Its height shows whether the encoder is for this decoder.
void vision_check_output(nn_loader *loader, const vision_encoder *e, uint32_t rows);

// ---- The usual layer: a layer norm before attention, and another before two linear layers with a GELU between ----

typedef struct vit_names {
    nn_name attention_norm, inputs[3], output, feed_forward_norm, up, down;
    bool fused; // the first input holds all three
} vit_names;

typedef struct vit_layer {
    nn_norm attention_norm, feed_forward_norm;
    nn_attention_weights attention;
    nn_linear up, down;
} vit_layer;

// All of the encoder's. NULL after a failure.
const vit_layer *vit_load_layers(nn_loader *loader, const vision_encoder *e, vit_names names);
// For a vision_kind whose weights begin with the pointer to those layers.
void vit_begin_layer(nn_builder *b, const vision_encoder *e, uint32_t layer, gnl_tensor *x, gnl_tensor **heads);
gnl_tensor *vit_end_layer(nn_builder *b, const vision_encoder *e, uint32_t layer, gnl_tensor *x, gnl_tensor *mixed);

// ---- From a row for each patch to a row for each square ----

gnl_tensor *vision_side_by_side(const vision_encoder *e, gnl_tensor *x);
gnl_tensor *vision_mean_of_squares(const vision_encoder *e, gnl_tensor *x);
