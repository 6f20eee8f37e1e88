// gnl_model_load in two steps. Sessions may be created between them, and their shaders then compile while the weights
// are on their way. They must not run until the second has succeeded.
#pragma once

#include "gunnel.h"
#include "native/files.h"

// Sets `files`, for model_load_finish.
gnl_model *model_load_begin(gnl_device *device, const gnl_model_desc *desc, model_files **files, gnl_error *error);
// After a failure, free the model as usual. Close `files` either way.
bool model_load_finish(gnl_model *model, const model_files *files, const gnl_model_desc *desc, gnl_error *error);

// Declares the picture encoder of a GGUF model, as model_add_vision does. Its weights are read when first needed.
bool model_load_vision(gnl_model *model, const char *mmproj_path, gnl_error *error);
// Notes where they are, if the model has an encoder.
bool model_keep_vision_path(gnl_model *model, const char *path, gnl_error *error);
