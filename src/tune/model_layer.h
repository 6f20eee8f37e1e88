// The layer that stands for a model when kernels are timed.
#pragma once

#include "models/model.h"
#include "tune/trial.h"

// With the model's sizes and its commonest format. Its checkpoint must still be open.
layer_shape layer_of_model(gnl_model *model);
// That of a model which such a device is likely to run.
layer_shape layer_for_device(const gpu_caps *caps);
