#include "models/vision.h"

#include "base/numbers.h"
#include "models/model.h"
#include "vision/encoder.h"

const vision_info *model_vision(const gnl_model *model, gnl_error *why) {
    const model_sight *sight = &model->sight;
    if (sight->encoder)
        return &sight->encoder->info;
    if (sight->fault.status != GNL_OK)
        error_set(why, sight->fault.status, "%s", sight->fault.message);
    else
        error_set(why, GNL_ERROR_UNSUPPORTED,
                  "this model takes no pictures; use one that can see, and with a GGUF model, its mmproj file");
    return NULL;
}

bool model_add_vision(gnl_model *model, const checkpoint *mmproj, gnl_error *error) {
    model_sight *sight = &model->sight;
    if (VISION_IS_BUILT && !sight->encoder) {
        model->pictures = picture_settings_read(mmproj);
        sight->encoder = vision_declare(mmproj, (vision_host){&model->declared, &model->shape}, &sight->fault);
    }
    model->info.vision = sight->encoder != NULL;
    return model_vision(model, error) != NULL;
}

void model_find_vision(gnl_model *model, const checkpoint *source) {
    if (VISION_IS_BUILT && vision_is_in_folder(source, model->declared.architecture))
        model_add_vision(model, source, NULL);
}

void model_free_vision(gnl_model *model) {
    model_sight *sight = &model->sight;
    if (sight->supplier)
        sight->supplier->free(sight->supplier);
    slabs_free(&sight->buffers, model->device);
    nn_transfer_free(&sight->transfer);
    vision_encoder_free(sight->encoder);
}

static bool allocate(gnl_model *model, gnl_error *error) {
    model_sight *sight = &model->sight;
    const nn_loader *weights = &sight->encoder->declared;
    gnl_error cause = {0};
    if (sight->buffers.count ||
        slabs_allocate(&sight->buffers, model->device, weights->ranges, weights->range_count, &cause))
        return true;
    slabs_free(&sight->buffers, model->device);
    if (cause.status != GNL_ERROR_MEMORY)
        return FAIL(error, cause.status, "%s", cause.message);
    return FAIL(error, GNL_ERROR_MEMORY,
                "the model's picture encoder needs %.0f MiB, which %s has no room for; use a smaller context or model",
                (double)sight->encoder->info.weight_bytes / MIB, gnl_device_name(model->device));
}

bool vision_need(gnl_model *model, gnl_error *error) {
    model_sight *sight = &model->sight;
    if (sight->phase == VISION_UNLOADED) {
        if (!allocate(model, error))
            return false;
        sight->cursor = (nn_upload_cursor){0};
        sight->phase = VISION_LOADING;
    }
    gnl_error cause;
    if (sight->phase == VISION_LOADING && sight->supplier && !sight->supplier->advance(sight->supplier, model, &cause))
        vision_abandon(model, &cause);
    if (sight->phase != VISION_ABANDONED)
        return true;
    sight->phase = VISION_UNLOADED;
    return FAIL(error, sight->fault.status, "%s", sight->fault.message);
}

bool vision_wants(const gnl_model *model, checkpoint_read *read) {
    const model_sight *sight = &model->sight;
    nn_upload_cursor cursor = sight->cursor;
    nn_transfer next = {0};
    bool wanted = sight->phase == VISION_LOADING &&
                  nn_transfer_next(&sight->encoder->declared, &cursor, NN_TRANSFER_BYTES, &next);
    *read = next.read;
    return wanted;
}

bool vision_supply(gnl_model *model, const uint8_t *bytes, gnl_error *error) {
    model_sight *sight = &model->sight;
    if (sight->phase != VISION_LOADING ||
        !nn_transfer_next(&sight->encoder->declared, &sight->cursor, NN_TRANSFER_BYTES, &sight->transfer))
        return FAIL(error, GNL_ERROR_ARGUMENT, "the picture encoder was given bytes that it did not ask for");
    gnl_error cause;
    checkpoint_read next;
    if (nn_transfer_prepare(&sight->transfer, bytes, &cause) &&
        nn_transfer_send(&sight->transfer, model->device, &cause) &&
        (vision_wants(model, &next) || vision_finish(model, &cause)))
        return true;
    vision_abandon(model, &cause);
    return FAIL(error, cause.status, "%s", cause.message);
}

bool vision_finish(gnl_model *model, gnl_error *error) {
    model_sight *sight = &model->sight;
    nn_transfer_free(&sight->transfer);
    if (!nn_write_rope_tables(&sight->encoder->declared, model->device, error))
        return false;
    sight->phase = VISION_LOADED;
    return true;
}

void vision_abandon(gnl_model *model, const gnl_error *cause) {
    if (model->sight.phase != VISION_LOADING)
        return;
    model->sight.phase = VISION_ABANDONED;
    model->sight.fault = *cause;
}
