// A model's entry in /v1/models, as far as its headers tell.
#pragma once

#include "server/allotment.h"

#include <jansson.h>

// Also sets what the model would take of a device.
json_t *catalog_listing(const char *name, const gnl_model_desc *desc, model_demand *demand, gnl_error *error);
