// Finds the file with a GGUF model's picture encoder.
#pragma once

#include "gunnel.h"

// Declares the encoder that `desc->mmproj` names, or else the one beside `desc->path`, if the model has none yet.
// Only a named one can fail: the fault of another is kept for model_vision.
bool model_load_mmproj(gnl_model *model, const gnl_model_desc *desc, gnl_error *error);
