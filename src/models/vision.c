#include "models/vision.h"

#include "models/model.h"

const vision_info *model_vision(const gnl_model *model, gnl_error *why) {
    error_set(why, GNL_ERROR_UNSUPPORTED, "%s models take no pictures; use one that can see", model->info.architecture);
    return NULL;
}
