// Loading a picture encoder from disk.
#pragma once

#include "gunnel.h"

// Declares the picture encoder of a GGUF model, as model_add_vision does. Its weights are read when first needed.
bool model_load_vision(gnl_model *model, const char *mmproj_path, gnl_error *error);
// Notes where they are, if the model has an encoder.
bool model_keep_vision_path(gnl_model *model, const char *path, gnl_error *error);
