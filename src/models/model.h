// A model on the GPU. Its host fetches the bytes it asks for, as for a checkpoint.
#pragma once

#include "gunnel.h"
#include "models/architecture.h"
#include "models/picture_settings.h"
#include "models/pooled_head.h"
#include "models/prompts.h"
#include "models/vision.h"
#include "nn/upload.h"

// Where src/native found a model. It comes first in a struct with the rest.
typedef struct model_origin {
    void (*free)(struct model_origin *self);
} model_origin;

struct gnl_model {
    gnl_device *device;   // NULL when it was only inspected
    model_origin *origin; // may be NULL
    const architecture *architecture;
    const void *weights;
    model_shape shape;
    const nn_matrix *suppressed; // added to the logits before sampling; may be NULL
    nn_loader declared;
    slabs buffers;
    nn_upload_cursor cursor;
    nn_transfer transfer; // of model_supply
    uint64_t file_bytes;  // of all weights
    gnl_tokenizer *tokenizer;
    gnl_model_info info;
    picture_settings pictures;
    model_sight sight;
    uint32_t embedding_length; // where its makers cut a text; 0 when they do not say
    pooled_head pooled;
    text_prompts prompts;
    gnl_error embedding_fault; // why it gives no embeddings, if it does not
};

// Checks everything that the checkpoint's headers tell, then allocates. Ignores `path` and `progress` of `desc`.
// The checkpoint must outlive the loading.
gnl_model *model_begin(gnl_device *device, const checkpoint *source, const gnl_model_desc *desc, gnl_error *error);
// Makes the same checks with no GPU, the tokenizer aside. The result runs nothing.
gnl_model *model_inspect(const checkpoint *source, const gnl_model_desc *desc, gnl_error *error);
// False once the model is ready.
bool model_wants(const gnl_model *model, checkpoint_read *read);
// Takes exactly the bytes asked for. Call it when the device has room.
bool model_supply(gnl_model *model, const uint8_t *bytes, gnl_error *error);
// For a host that takes the transfers at `cursor` itself, in place of those two: call it after sending the last.
bool model_finish(gnl_model *model, gnl_error *error);

// Fails for a model that was only inspected.
bool model_check_device(const gnl_model *model, gnl_error *error);
// Fails until all of its weights have been sent.
bool model_check_loaded(const gnl_model *model, gnl_error *error);
