// JSON settings as Python writes them, turned into metadata.
#pragma once

#include "formats/reader.h"

// Adds every value of the JSON object, its key preceded by `prefix`.
bool config_add(checkpoint *source, span json, const char *prefix, gnl_error *error);
// Adds the types in the modules.json of sentence-transformers, as "modules.0" and so on. Notes the dense ones.
bool config_add_modules(checkpoint *source, span json, gnl_error *error);
