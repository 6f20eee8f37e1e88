// A model's picture encoder, as hosts and the engine see it. It is declared with the model, and takes neither GPU
// memory nor weights until a prompt has a picture.
//
// Each view (vision/info.h) becomes a span of rows in a prompt (session/spans.h). Markers around the spans are ordinary
// tokens.
#pragma once

#include "gunnel.h"
#include "nn/slabs.h"
#include "nn/upload.h"
#include "vision/info.h"

// The web runtime of a page that only chats leaves the encoders out.
#ifdef GNL_CHAT_ONLY
enum { VISION_IS_BUILT = 0 };
#else
enum { VISION_IS_BUILT = 1 };
#endif

// NULL when the model takes no pictures, and `why` then says so, with the remedy. `why` may be NULL.
const vision_info *model_vision(const gnl_model *model, gnl_error *why);
// Declares the encoder in a GGUF model's mmproj file, unless the model has one; a folder's own is declared by
// model_begin. No other thread may use the model meanwhile. The checkpoint may be freed at once. A failure is also kept
// for model_vision.
bool model_add_vision(gnl_model *model, const checkpoint *mmproj, gnl_error *error);

// ---- Loading, as with model_wants and model_supply. src/native does this by itself. ----

// True from the time that a prompt needs the encoder's weights until they are there. Ask after each poll of the engine.
bool vision_wants(const gnl_model *model, checkpoint_read *read);
// Takes exactly the bytes asked for. Call it when the device has room.
bool vision_supply(gnl_model *model, const uint8_t *bytes, gnl_error *error);
// The bytes cannot be had. The prompts that wait fail with `cause`, and a later one starts the loading again.
void vision_abandon(gnl_model *model, const gnl_error *cause);

// For a host that can fetch the weights without being asked. Put it first in a struct with its data.
typedef struct vision_supplier {
    // Sends the transfers at `cursor` that are at hand, and after the last calls vision_finish.
    bool (*advance)(struct vision_supplier *self, gnl_model *model, gnl_error *error);
    void (*free)(struct vision_supplier *self);
} vision_supplier;

bool vision_finish(gnl_model *model, gnl_error *error);

// ---- For the model and the scheduler ----

typedef enum vision_phase { VISION_UNLOADED, VISION_LOADING, VISION_ABANDONED, VISION_LOADED } vision_phase;

// Zero is a model without an encoder.
typedef struct model_sight {
    struct vision_encoder *encoder;
    vision_supplier *supplier; // may be NULL
    vision_phase phase;
    gnl_error fault; // why there is no encoder, or why its loading was abandoned
    slabs buffers;
    nn_upload_cursor cursor;
    nn_transfer transfer; // of vision_supply
} model_sight;

// Declares the encoder that a folder holds, if it holds one. Text works whatever becomes of that.
void model_find_vision(gnl_model *model, const checkpoint *source);
// Gives the weights their memory, and moves their loading on. They are there once `phase` is VISION_LOADED.
bool vision_need(gnl_model *model, gnl_error *error);
void model_free_vision(gnl_model *model);
