// A model's entry in /v1/models, as far as its headers tell.
#pragma once

#include "models/model.h"

#include <jansson.h>

// NULL when the name is not UTF-8, or memory ran out.
json_t *catalog_listing(const char *name, const char *path, const checkpoint *source, const gnl_model *model);
